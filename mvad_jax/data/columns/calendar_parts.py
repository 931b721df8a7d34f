"""Columns that say where in the calendar a row lies, and whose later values are no news."""

import re
from typing import NamedTuple

import numpy as np

from mvad_jax.data.columns import text
from mvad_jax.data.columns.fences import Fence

_MOSTLY = 0.9
_FEW_YEARS = 10
_YEAR_WORDS = {"year", "yr", "fy"}


class _Part(NamedTuple):
    names: str
    low: int
    high: int
    whole_cycle: int
    """So many different values show that the training rows have gone round."""


_PARTS = [
    _Part("weekday|dow|wday|day ?of ?week|week day", 0, 7, 5),
    _Part("doy|yday|yearday|day ?of ?year", 0, 366, 330),
    _Part("day|dom|mday|day ?of ?month", 1, 31, 28),
    _Part("month|mon|mo|mth|month ?of ?year", 1, 12, 12),
    _Part("week|wk|isoweek|week ?of ?year|week ?of ?month", 0, 53, 52),
    _Part("quarter|qtr|quarter ?of ?year", 1, 4, 4),
    _Part("half|semester", 1, 2, 2),
    _Part("hour|hr|hour ?of ?day", 0, 24, 8),
]
_RATES = r"\b(per|a|each|every|last|next|this|past|to|by) "
_SUFFIX = r"( ?(number|num|no|nr|index|id|key))?$"
_PERIOD_NAMES = "month|yearmonth|ym|yyyymm|period|week|yearweek|quarter"
_ANY_NAME = re.compile("|".join([*_YEAR_WORDS, _PERIOD_NAMES, *(part.names for part in _PARTS)]))
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YEAR = r"(?:fy ?)?(?:(?:19|20)\d\d|'?\d\d)"
_WITHIN_YEAR = rf"(?:{_MONTH}|q[1-4]|[1-4]q|(?:w|wk|week|cw|kw) ?[0-5]?\d)"
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?"
_PERIOD = (
    rf"{_WITHIN_YEAR}[-/ ,]*{_YEAR}|{_YEAR}[-/ ]?{_WITHIN_YEAR}|(?:19|20)\d\d[-/ ]?(?:h[12]|m\d\d?)"
    r"|fy ?\d\d(?:\d\d)?|(?:19|20)\d\d[-/](?:20)?\d\d|[01]?\d[-/](?:19|20)\d\d"
)
_SIGN_OF_A_PERIOD = re.compile(rf".*\d|{_MONTH}|{_WEEKDAY}", re.IGNORECASE)
_NAMED_CYCLES = {_MONTH: 12, _WEEKDAY: 5, "q[1-4]": 4, r"(?:wk|week|cw|kw) ?\d\d?|w[0-5]\d": 52}


class CalendarPart(NamedTuple):
    """Its possible values, and whether the training rows hold nearly all of them."""

    fence: Fence
    reason: str | None
    """Why it is left out, if it is."""


def calendar_part(words: list[str], values: np.ndarray) -> CalendarPart | None:
    """What a column is, if both its name and its filled `values` are a year's or a part's."""
    name = " ".join(words)
    if not _ANY_NAME.search(name) or re.search(_RATES, name):
        return None

    def within(low: float, high: float) -> np.ndarray | None:
        fits = (values >= low) & (values <= high) & (values == values.round())
        return np.unique(values[fits]) if fits.mean() >= _MOSTLY else None

    years = within(1900, 2200) if _YEAR_WORDS.intersection(words) else None
    if years is not None and (words[-1] in _YEAR_WORDS or len(years) < _FEW_YEARS):
        return CalendarPart(Fence.of_times(values, year=1), "calendar year")
    if re.search(rf"\b({_PERIOD_NAMES}){_SUFFIX}", name):
        for year in (10, 100):  # Such as 20241 for a quarter, and 202401 for a month.
            if within(1900 * year, 2200 * year) is not None:
                return CalendarPart(Fence.of_times(values, year), "calendar part")
    for names, low, high, whole_cycle in _PARTS:
        if re.search(rf"\b({names}){_SUFFIX}", name) and (seen := within(low, high)) is not None:
            fence = Fence(
                low if np.mean(values == 0) < 0.01 else 0, high, float(seen[len(seen) // 2])
            )
            return CalendarPart(fence, None if len(seen) >= whole_cycle else "calendar part")
    return None


def names_periods(cells: text.Distinct) -> bool:
    """Whether text names periods, such as Mar-2018, or only some of a cycle, such as Q1 and Q2."""
    if not any(map(_SIGN_OF_A_PERIOD.match, cells.texts.to_pylist())):
        return False  # Most columns; Arrow is slow to build the patterns below.
    if cells.share(text.matches(cells.texts, _PERIOD)) >= _MOSTLY:
        return True
    for pattern, whole_cycle in _NAMED_CYCLES.items():
        if cells.share(named := text.matches(cells.texts, pattern)) >= _MOSTLY:
            return bool(named.sum() < whole_cycle)
    return False


def names_cycle(cells: text.Distinct) -> bool:
    """Whether text names months, weekdays or the like, of which a batch may hold only one."""
    return cells.share(text.matches(cells.texts, "|".join(_NAMED_CYCLES))) >= _MOSTLY

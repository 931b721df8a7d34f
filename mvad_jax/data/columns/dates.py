"""Dates and times as people write them, in seconds since 1970 (in UTC where a zone is given)."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.data.columns.cycles import DAY
from mvad_jax.data.columns.readings import Readings
from mvad_jax.data.columns.text import Distinct, floats, matches

_SPREADSHEET_1970 = 25_569

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NAME = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR, _DAY = r"(?P<year>\d{4}|\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?\pZ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_THEN_CLOCK = rf"(?:(?:t|,? +){_CLOCK})?"
_PLAIN_FORMS = [
    rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?|{_MONTH_NAME})(?:[-/.]{_DAY}{_THEN_CLOCK})?",
    rf"{_WEEKDAY}{_DAY}\.?[-/ ]?(?P<month>{_MONTH_NAME})[.,]?[-/ ]?{_YEAR}{_THEN_CLOCK}",
    rf"{_WEEKDAY}(?P<month>{_MONTH_NAME})\.?[- ]{_DAY},?[- ]{_YEAR}{_THEN_CLOCK}",
    rf"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d){_THEN_CLOCK}",
    _CLOCK,
]
_MONTH_FIRST = rf"(?P<month>\d\d?)[-/.]{_DAY}[-/.]{_YEAR}{_THEN_CLOCK}"
_DAY_FIRST = rf"{_DAY}[-/.](?P<month>\d\d?)[-/.]{_YEAR}{_THEN_CLOCK}"


def read_dates(cells: Distinct) -> Readings:
    """Each spelling's moment with the month first, and with the day first."""
    texts = pc.utf8_lower(cells.texts)
    counted = floats(pc.if_else(matches(texts, r"\d+(\.\d+)?(e\+\d+)?"), texts, None))
    plain = np.fmax.reduce(
        [*(_parse(texts, form) for form in _PLAIN_FORMS), counted_dates(counted)]
    )
    either = (np.fmax(plain, _parse(texts, form)) for form in (_MONTH_FIRST, _DAY_FIRST))
    return Readings(cells, *either)


def counted_dates(numbers: np.ndarray) -> np.ndarray:
    """Spreadsheet day numbers, and Unix seconds or milliseconds, of about 1950 to 2090; or NaN."""
    ranges = [
        (numbers > low) & (numbers < high) for low, high in ((2e4, 7e4), (3e8, 4e9), (3e11, 4e12))
    ]
    days = (numbers.clip(0, 7e4) - _SPREADSHEET_1970) * DAY
    return np.select(ranges, [days.round(), numbers, numbers / 1000], np.nan)


def typed_seconds(column: pa.Array) -> np.ndarray:
    """The values of an Arrow timestamp, date, time or duration column."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    ticks = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
    return floats(ticks) / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]


def _parse(texts: pa.Array, form: str) -> np.ndarray:
    parts = pc.extract_regex(texts, f"^{form}$")
    seconds = np.full(len(texts), np.nan)
    found = parts.is_valid().to_numpy(zero_copy_only=False)
    if found.any():
        parts = parts.drop_null()
        seconds[found] = _seconds({field.name: parts.field(field.name) for field in parts.type})
    return seconds


def _seconds(parts: dict[str, pa.Array]) -> np.ndarray:
    def number(name: str, default: int) -> np.ndarray:
        if name not in parts:
            return np.array(default)
        named = pc.index_in(pc.utf8_slice_codeunits(parts[name], 0, 3), pa.array(_MONTHS))
        digits = pc.if_else(pc.or_(pc.equal(parts[name], ""), named.is_valid()), None, parts[name])
        return np.nan_to_num(np.fmax(floats(digits), floats(named) + 1), nan=default)

    def says(name: str, text: str) -> np.ndarray:
        return pc.equal(parts[name], text).to_numpy(zero_copy_only=False)

    year, month, day = number("year", 1970), number("month", 1), number("day", 1)
    year = np.where(year < 100, (year - 69) % 100 + 1969, year)  # POSIX: 69 is 1969, 68 is 2068.
    hour, minute, second = number("hour", 0), number("minute", 0), number("second", 0)
    hour = np.where(says("half", ""), hour, hour % 12 + 12 * says("half", "pm"))
    zone = (number("zone_hour", 0) * 60 + number("zone_minute", 0)) * (1 - 2 * says("sign", "-"))

    months = ((year - 1970) * 12 + month - 1).astype(int).astype("datetime64[M]")
    next_months = months + np.timedelta64(1, "M")
    first, following = (m.astype("datetime64[D]").astype(int) for m in (months, next_months))
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    real = real & (hour <= 24) & (minute < 60) & (second < 61)
    return np.where(
        real, (first + day - 1) * DAY + hour * 3600 + (minute - zone) * 60 + second, np.nan
    )

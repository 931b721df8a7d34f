"""Dates and times as people write them, in seconds since 1970 (in UTC where a zone is given)."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.data.columns.cycles import DAY
from mvad_jax.data.columns.readings import Readings
from mvad_jax.data.columns.text import Distinct, flags, floats, is_period, matches

_SPREADSHEET_1970 = 25_569

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NAME = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR, _DAY = r"(?P<year>\d{4}|\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
# Hours east of Greenwich. A name that several zones share, such as IST, leaves the clock as it is.
_ZONES = {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "cst": -6}
_ZONES |= {"bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11}
_ZONE = (
    r" ?(?P<zone>z|utc|msk|[a-z]{2,3}t)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?(?: [a-z]{3,4}| ?[(\[].*)?)?"
)
_SECOND, _HALF = r"(?P<second>\d\d(?:[.,]\d+)?)", r"\pZ?(?P<half>[ap]m)?"
_CLOCK = rf"(?P<hour>\d\d?):(?P<minute>\d\d)(?::{_SECOND})?{_HALF}{_ZONE}"
_THEN_CLOCK = rf"(?:(?:[t_]|,? +(?:at )?){_CLOCK})?"
_TIGHT_CLOCK = rf"(?P<hour>\d\d)[-.]?(?P<minute>\d\d)(?:[-.]?{_SECOND})?{_HALF}{_ZONE}"
_YEAR_FIRST = rf"(?P<year>\d{{4}})[-/.:](?P<month>\d\d?|{_MONTH_NAME})[-/.:]{_DAY}"
_BASIC = r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
_DAY_AND_NAME = rf"{_WEEKDAY}{_DAY}\.?[-/ ]?(?P<month>{_MONTH_NAME})[.,]?[-/ ]?{_YEAR}"
_PLAIN_FORMS = [
    rf"{_YEAR_FIRST}{_THEN_CLOCK}",
    rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?|{_MONTH_NAME})",
    rf"{_DAY_AND_NAME}{_THEN_CLOCK}",
    rf"{_WEEKDAY}(?P<month>{_MONTH_NAME})\.?[- ] ?{_DAY},?[- ]{_YEAR}{_THEN_CLOCK}",
    rf"{_BASIC}{_THEN_CLOCK}",
    rf"{_DAY}/(?P<month>{_MONTH_NAME})/{_YEAR}:{_CLOCK}",  # A web server's log.
    rf"(?:0 days, )?{_CLOCK}",
    *(rf"{date}[-t_ ]{_TIGHT_CLOCK}" for date in (_BASIC, _YEAR_FIRST, _DAY_AND_NAME)),
    rf"{_BASIC}(?P<hour>\d\d)(?P<minute>\d\d){_SECOND}{_ZONE}",
    rf"{_WEEKDAY}(?P<month>{_MONTH_NAME}) +{_DAY} {_CLOCK} (?P<year>\d{{4}})",  # ctime
    rf"{_MONTH_NAME} +\d\d? {_CLOCK}",  # syslog. Without the year, the weekday would be wrong.
    # Periods, by their starts.
    rf"{_YEAR_FIRST}/\d{{4}}-\d\d-\d\d",
    rf"(?P<month>{_MONTH_NAME})\.?[- ](?P<year>\d{{4}})",
    r"(?P<year>(?:19|20)\d\d)[- ]?q(?P<quarter>[1-4])",
    r"q(?P<quarter>[1-4])[- ](?P<year>(?:19|20)\d\d)",
    r"(?P<year>(?:19|20)\d\d)-?w(?P<week>[0-4]\d|5[0-3])(?:-?(?P<day>[1-7]))?",
]
_MONTH_FIRST = rf"(?P<month>\d\d?)[-/.]{_DAY}[-/.]{_YEAR}{_THEN_CLOCK}"
_DAY_FIRST = rf"{_DAY}[-/.](?P<month>\d\d?)[-/.]{_YEAR}{_THEN_CLOCK}"


def read_dates(cells: Distinct) -> Readings:
    """Each spelling's moment with the month first, and with the day first."""
    texts = pc.utf8_trim(pc.utf8_lower(cells.texts), "[]")
    plain = counted_dates(floats(pc.if_else(matches(texts, r"\d+(\.\d+)?(e\+\d+)?"), texts, None)))
    either = np.full((2, len(texts)), np.nan)
    left = np.flatnonzero(matches(texts, r"(?:\D*\d){3}.*"))  # A pattern is slow to build.
    if left.size:
        either[:, left] = [_parse(texts.take(left), form) for form in (_MONTH_FIRST, _DAY_FIRST)]
        left = left[np.isnan(either[:, left]).all(0)]
    for form in _PLAIN_FORMS:
        if left.size:
            seconds = _parse(texts.take(left), form)
            plain[left] = np.fmax(plain[left], seconds)
            left = left[np.isnan(seconds)]
    return Readings(cells, *np.fmax(plain, either))


def counted_dates(numbers: np.ndarray) -> np.ndarray:
    """Spreadsheet day numbers, and Unix seconds or milliseconds, of about 1950 to 2090; or NaN."""
    ranges = [
        (numbers > low) & (numbers < high) for low, high in ((2e4, 7e4), (3e8, 4e9), (3e11, 4e12))
    ]
    days = (numbers.clip(0, 7e4) - _SPREADSHEET_1970) * DAY
    return np.select(ranges, [days.round(), numbers, numbers / 1000], np.nan)


def typed_seconds(column: pa.Array) -> np.ndarray:
    """The values of an Arrow timestamp, date, time or duration column, or of pandas periods."""
    if is_period(column):
        column = pa.array(column.to_pandas().dt.to_timestamp())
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
        digits = pc.replace_substring(digits, ",", ".") if name == "second" else digits
        return np.nan_to_num(np.fmax(floats(digits), floats(named) + 1), nan=default)

    def says(name: str, text: str) -> np.ndarray:
        return flags(pc.equal(parts[name], text)) if name in parts else np.array(text == "")

    year, month, day = number("year", 1970), number("month", 1), number("day", 1)
    month = month + 3 * (number("quarter", 1) - 1)
    year = np.where(year < 100, (year - 69) % 100 + 1969, year)  # POSIX: 69 is 1969, 68 is 2068.
    hour, minute, second = number("hour", 0), number("minute", 0), number("second", 0)
    hour = np.where(says("half", ""), hour, hour % 12 + 12 * says("half", "pm"))
    zone = (number("zone_hour", 0) * 60 + number("zone_minute", 0)) * (1 - 2 * says("sign", "-"))
    if "zone" in parts:
        hours = pa.array(_ZONES.values()).take(pc.index_in(parts["zone"], pa.array(_ZONES.keys())))
        zone = np.where(says("sign", ""), 60 * floats(hours.fill_null(0)), zone)

    months = ((year - 1970) * 12 + month - 1).astype(int).astype("datetime64[M]")
    next_months = months + np.timedelta64(1, "M")
    first, following = (m.astype("datetime64[D]").astype(int) for m in (months, next_months))
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    real = real & (hour <= 24) & (minute < 60) & (second < 61)
    if "week" in parts:  # The first has 4 January in it, and day 0 was a Thursday.
        first = first + 3 - (first + 6) % 7 + 7 * (number("week", 1) - 1)
    return np.where(
        real, (first + day - 1) * DAY + hour * 3600 + (minute - zone) * 60 + second, np.nan
    )

"""Which columns hold measurements, categories or dates, and which say nothing about a row."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.data.columns import text
from mvad_jax.data.columns.calendar_parts import calendar_part, names_periods
from mvad_jax.data.columns.cycles import DAY, covered_cycles
from mvad_jax.data.columns.dates import counted_dates, read_dates
from mvad_jax.data.columns.fences import Fence, nearest_quantiles
from mvad_jax.data.columns.numbers import read_numbers
from mvad_jax.data.columns.values import is_moment, is_quantity, quantities
from mvad_jax.data.table import Name, Origin, Table

_KEY_WORDS = {"id", "uuid", "guid", "key"}
_CODE_WORDS = _KEY_WORDS | {"code", "zip", "zipcode", "postcode", "sku"}
_SERIAL_WORDS = {"number", "no", "nr", "num", "index", "idx", "row", "seq"}
_DATE_WORDS = {"date", "datetime", "timestamp"}
_CLOCK_WORDS = _DATE_WORDS | {"time", "ts", "epoch", "at"}
_CLOCK_QUALIFIERS = {"unix", "utc", "local", "event", "sample", "log", "elapsed", "wall", "sim"}
_PROSE_WORDS = {"comment", "note", "remark", "description", "message", "text"}
_WORD, _HUMP = re.compile(r"[^\W_]+"), re.compile(r"(?<=[a-z])(?=[A-Z])")
_SIGN_OF_A_VALUE = r"[0-9]|(?i:inf)|[^ -~]"  # No number or date is plain words.
_SAMPLE_ROWS = 5_000
_NEARLY_ALL = 0.98


class Verdict(NamedTuple):
    """The reason to leave a column out, and the range beyond which it is wild, if there are any."""

    reason: str | None = None
    fence: Fence | None = None


def written_kinds(names: Sequence[Name], columns: Sequence[pa.Array]) -> list[str]:
    """Whether each column's cells are written as a "number", a "date" or a "category"."""
    texts = [at for at, column in enumerate(columns) if pa.types.is_large_string(column.type)]
    heads = text.plain_columns([columns[at][:_SAMPLE_ROWS] for at in texts])
    plain = dict(zip(texts, heads, strict=True))
    return [_kind(names[at], column, plain.get(at)) for at, column in enumerate(columns)]


def _kind(name: Name, column: pa.Array, head: np.ndarray | None) -> str:
    """`head` holds the values of its first rows, if they are text that is plainly numbers."""
    if is_moment(column):
        return "date"
    if _names_a_date(_words(name)) and _covers_days(_sample(column)):
        return "date"
    if is_quantity(column):
        return "category" if _is_code(name, quantities(column)) else "number"
    if not pa.types.is_large_string(column.type):
        return "category"
    if head is not None and not np.isnan(head).all():
        if not _whole(head[~np.isnan(head)]):  # Most columns; the patterns below are slow to build.
            return "number"
        return "category" if _is_code(name, head) or _is_padded(column[:_SAMPLE_ROWS]) else "number"
    cells = _sample(column)
    if cells.share(text.flags(pc.match_substring_regex(cells.texts, _SIGN_OF_A_VALUE))) <= 0.5:
        return "category"
    numbers = read_numbers(cells)
    share = cells.share(numbers.readable)
    # A stray word does not make a column of measurements a column of categories.
    if share >= 0.8 or (share > 0.5 and numbers.readable.sum() > 20):
        padded = _is_padded(cells.texts.take(cells.codes[cells.codes >= 0]))
        return "category" if padded or _is_code(name, numbers.without) else "number"
    return "date" if cells.share(read_dates(cells).readable) >= 0.8 else "category"


def verdict(name: Name, kind: str, cells: Any, table: Table, stated: bool) -> Verdict:
    """What becomes of a column of `table`, whose `cells` were read as this kind.

    A name only suggests a role: the values must bear it out. The order of the rows has no say.
    """
    if kind == "date":
        fence = Fence.of_times(cells)
        covers = covered_cycles(fence.inside(cells))
        return Verdict(None if covers else "dates that cover no day, week or year", fence)
    if stated:
        return Verdict()
    if kind == "category":
        return Verdict(_why_not_category(name, cells))
    filled = ~np.isnan(cells)
    values = cells if filled.all() else cells[filled]
    if not values.size:
        return Verdict("empty")
    if part := calendar_part(_words(name), values):
        return Verdict(part.reason, part.fence)
    long = np.count_nonzero(np.abs(values) >= 1e15) / len(values) >= _NEARLY_ALL
    if long and _in_digits(table.select([name])):
        return Verdict("identifier", Fence.of_serials(cells))  # No instrument resolves so many.
    reason = _why_not_number(name, values, _rows_filled(len(values), len(cells), table.origin))
    return Verdict(reason, Fence.of_serials(cells) if reason else None)


def names_a_key(name: Name) -> bool:
    """Whether a column's name ends as that of an identifier or a serial number does."""
    return _words(name)[-1] in _KEY_WORDS | _SERIAL_WORDS


def _in_digits(table: Table) -> bool:
    """Whether its one column is written out in full, with no point and no exponent."""
    (column,) = table.columns
    if pa.types.is_floating(column.type):
        return False
    cells = _sample(column)
    return cells.share(text.matches(cells.texts, r"-?\d+")) >= _NEARLY_ALL


def _rows_filled(filled: int, rows: int, origin: Origin | None) -> float:
    """In the whole input, of which these `rows` may be a sample."""
    return filled if origin is None else origin.total * (filled / rows)


def _why_not_number(name: Name, values: np.ndarray, rows: float) -> str | None:
    words, whole = _words(name), _whole(values)
    if len(values) < 5 or not (whole or words[-1] in _CLOCK_WORDS):
        return None
    ordered = np.sort(Fence.of_serials(values).inside(values))
    ordered = ordered[: np.count_nonzero(~np.isnan(ordered))]
    if len(ordered) < 5:
        return None
    steps = np.diff(ordered)
    distinct = np.count_nonzero(steps) / len(steps)
    unique = distinct >= _NEARLY_ALL
    if not (unique or words[-1] in _CLOCK_WORDS or words[-1] in _SERIAL_WORDS):
        return None
    low, lower, upper, high = nearest_quantiles(ordered, (0.01, 0.25, 0.75, 0.99))
    # A measurement thins out towards its ends, and a count or a clock does not.
    flat = high - low < (2.3 + 3 / np.sqrt(len(ordered))) * (upper - lower)
    if words[-1] in _CLOCK_WORDS and distinct > 0.5:
        unix = high < 2 * low and (counted_dates(low / 1000.0 ** np.arange(4)) > 1e9).any()
        unix = unix and low > 1e9
        bare = set(words) <= _CLOCK_WORDS | _CLOCK_QUALIFIERS or words[-1] != "time"
        if unix or (bare and flat and not _is_running_total(words)):
            return "running clock"
    if not whole:
        return None
    if max(-low, high) >= 1e15:  # A frame makes floats of long identifiers once one is missing.
        return "identifier" if flat and words[-1] in _SERIAL_WORDS else None
    stride = np.gcd.reduce((steps[steps < 1e15]).astype(np.int64)) or 1
    slots = (high - low) / 0.98 / stride
    even = np.mean(steps == np.median(steps)) >= 0.8
    if unique and (even or 0.8 * rows < slots < 1.1 * rows) and (stride > 1 or even or rows >= 20):
        return "row number"
    if words[-1] not in _SERIAL_WORDS or not flat:
        return None
    if unique:
        return (
            "identifier" if len(values) >= 20 and (high < 10 * low or slots < 30 * rows) else None
        )
    # Numbers that start again in each group of rows: each of them occurs, and about as often.
    counts = np.unique(ordered, return_counts=True)[1]
    recurring = len(counts) >= max(20, np.ptp(ordered), rows / 20) and low <= 1 + len(counts) / 50
    return "identifier" if recurring else None


def _why_not_category(name: Name, cells: text.Distinct) -> str | None:
    filled, words = cells.counts.sum(), _words(name)
    if not filled:
        return "empty"
    spaces = text.floats(pc.count_substring(cells.texts, " "))
    wordy = np.average(spaces, weights=cells.counts) >= 2
    singles = cells.share(cells.counts == 1) if filled >= 5 else 0.0
    if len(cells.counts) <= _SAMPLE_ROWS and names_periods(cells):
        return "calendar part"
    if wordy and singles > (0.02 if words[-1].removesuffix("s") in _PROSE_WORDS else 0.3):
        return "free text"
    if singles > 0.5 or (words[-1] in _KEY_WORDS and len(cells.counts) > max(20, filled / 5)):
        return "identifier"
    return None


def _sample(column: pa.Array) -> text.Distinct:
    if len(column) > _SAMPLE_ROWS and pa.types.is_large_string(column.type):
        column = column.filter(pc.not_equal(column, ""))
    return text.distinct(column[:: len(column) // _SAMPLE_ROWS + 1], text.PLACEHOLDERS)


def _names_a_date(words: list[str]) -> bool:
    return bool(_DATE_WORDS.intersection(words)) and not _is_running_total(words)


def _is_running_total(words: list[str]) -> bool:
    """As in pay_to_date, but not in valid_to_date or in to_date alone."""
    spans = {"valid", "effective", "period", "from", "active", "up", "due"}
    return len(words) > 2 and words[-2:] == ["to", "date"] and not spans.intersection(words)


def _covers_days(cells: text.Distinct) -> bool:
    """Whether cells, numbers included, read as dates that are more than a day apart."""
    dates = read_dates(cells)
    moments = np.fmax(dates.without, dates.under)[dates.readable]
    # A spreadsheet's day number has a long fraction or none, and an amount has two decimals.
    cents = text.matches(cells.texts, r"\d{5}\.\d\d") & ~text.matches(
        cells.texts, r".*\.(25|50|75|00)"
    )
    amounts = cells.share(cents) > 0.5
    return cells.share(dates.readable) >= 0.95 and np.ptp(moments) > DAY and not amounts


def _is_padded(texts: pa.Array) -> bool:
    """Whether leading zeros mark the digits as a code."""
    return text.matches(texts, r"0\d\d+").mean() > 0.01


def _is_code(name: Name, values: np.ndarray) -> bool:
    return _words(name)[-1] in _CODE_WORDS and _whole(values[~np.isnan(values)])


def _whole(values: np.ndarray) -> bool:
    # Most columns show a fraction in their first cell.
    return not (values.size and float(values[0]) % 1 > 0) and bool((values == values.round()).all())


def _words(name: Name) -> list[str]:
    return _WORD.findall(_HUMP.sub(" ", str(name)).lower()) or [""]

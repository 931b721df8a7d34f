"""Which columns hold measurements, categories or dates, and which say nothing about a row."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.data.columns import text
from mvad_jax.data.columns.cycles import DAY
from mvad_jax.data.columns.dates import read_dates
from mvad_jax.data.columns.numbers import read_numbers
from mvad_jax.data.columns.values import is_moment, is_quantity, quantities
from mvad_jax.data.table import Name, Origin

_KEY_WORDS = {"id", "uuid", "guid", "key"}
_CODE_WORDS = _KEY_WORDS | {"code", "zip", "zipcode", "postcode", "sku"}
_SERIAL_WORDS = {"number", "no", "nr", "num", "index", "idx", "row", "seq"}
_DATE_WORDS = {"date", "datetime", "timestamp"}
_CLOCK_WORDS = _DATE_WORDS | {"time", "ts", "epoch", "at"}
_PROSE_WORDS = {"comment", "note", "remark", "description", "message", "text"}
_SAMPLE_ROWS = 5_000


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
    if _DATE_WORDS.intersection(_words(name)) and _covers_days(_sample(column)):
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
    numbers = read_numbers(cells)
    share = cells.share(numbers.readable)
    # A stray word does not make a column of measurements a column of categories.
    if share >= 0.8 or (share > 0.5 and numbers.readable.sum() > 20):
        padded = _is_padded(cells.texts.take(cells.codes[cells.codes >= 0]))
        return "category" if padded or _is_code(name, numbers.without) else "number"
    return "date" if cells.share(read_dates(cells).readable) >= 0.8 else "category"


def why_not_number(name: Name, values: np.ndarray, origin: Origin | None = None) -> str | None:
    """The reason to leave out a column of numbers, if there is one. They may be a sample's."""
    filled, words = ~np.isnan(values), _words(name)
    values = values[filled]
    if not values.size:
        return "empty"
    if len(values) < 5 or not np.isfinite(values).all():
        return None
    steps = np.diff(values)
    if words[-1] in _CLOCK_WORDS and (steps >= 0).all() and (steps > 0).mean() > 0.5:
        return "running clock"
    if not _whole(values):
        return None
    if words[-1] in ("year", "yr") and values.min() >= 1900 and values.max() <= 2200:
        return "calendar year"
    unique = len(np.unique(values)) == len(values)
    rows = len(values) if origin is None else origin.total * filled.mean()
    dense = np.ptp(values) < 1.1 * rows and (origin is None or np.ptp(values) > 0.8 * rows)
    steps = steps if origin is None else steps / np.diff(origin.rows[filled])
    counts_up = (steps > 0).all() and (steps == steps.min()).mean() >= 0.8
    if unique and (counts_up or (dense and len(values) >= 20)):
        return "row number"
    long = np.abs(values).min() >= 1e15  # Past what a float, or any instrument, resolves.
    if long or (words[-1] in _SERIAL_WORDS and unique and len(values) >= 20):
        return "identifier"
    return "identifier" if words[-1] in _SERIAL_WORDS and (steps == 1).mean() >= 0.8 else None


def why_not_category(name: Name, cells: text.Distinct) -> str | None:
    """The reason to leave out a column of text, if there is one."""
    filled, words = cells.counts.sum(), _words(name)
    if not filled:
        return "empty"
    spaces = text.floats(pc.count_substring(cells.texts, " "))
    wordy = np.average(spaces, weights=cells.counts) >= 2
    singles = cells.share(cells.counts == 1) if filled >= 5 else 0.0
    if wordy and (singles > 0.3 or words[-1].removesuffix("s") in _PROSE_WORDS):
        return "free text"
    if singles > 0.5 or (words[-1] in _KEY_WORDS and len(cells.counts) > max(20, filled / 5)):
        return "identifier"
    return None


def _sample(column: pa.Array) -> text.Distinct:
    if len(column) > _SAMPLE_ROWS and pa.types.is_large_string(column.type):
        column = column.filter(pc.not_equal(column, ""))
    return text.distinct(column[:: len(column) // _SAMPLE_ROWS + 1], text.PLACEHOLDERS)


def _covers_days(cells: text.Distinct) -> bool:
    """Whether cells, numbers included, read as dates that are more than a day apart."""
    dates = read_dates(cells)
    moments = np.fmax(dates.without, dates.under)[dates.readable]
    return cells.share(dates.readable) >= 0.95 and np.ptp(moments) > DAY


def _is_padded(texts: pa.Array) -> bool:
    """Whether leading zeros mark the digits as a code."""
    return text.matches(texts, r"0\d\d+").mean() > 0.01


def _is_code(name: Name, values: np.ndarray) -> bool:
    return _words(name)[-1] in _CODE_WORDS and _whole(values[~np.isnan(values)])


def _whole(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all())


def _words(name: Name) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return re.findall(r"[^\W_]+", spaced.lower()) or [""]

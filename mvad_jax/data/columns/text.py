"""The cells of a column as tidy text, each distinct spelling held once."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.cores import in_threads, stretches

MISSING = ["", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n"]
SPREADSHEET_ERRORS = ["#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!"]
# Among numbers or dates these mark a gap, but "none" may well be a category.
PLACEHOLDERS = ["none", "nil", "missing", "?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"]

GAPS = {*MISSING, *SPREADSHEET_ERRORS, *PLACEHOLDERS}

_GROUP_CELLS = 2**14
PLAIN_GAPS = pa.array(["", "NA"], pa.large_string())


class Distinct(NamedTuple):
    """A column's spellings, how often each occurs, and each row's spelling (-1 if missing)."""

    texts: pa.Array
    counts: np.ndarray
    codes: np.ndarray

    def take(self, rows: np.ndarray) -> "Distinct":
        """The same spellings, counted over some of the rows."""
        return counted(self.texts, self.codes[rows])

    def spread(self, values: np.ndarray, missing: object = np.nan) -> np.ndarray:
        """One value for each row, from one for each spelling."""
        return np.append(values, np.array(missing, values.dtype))[self.codes]

    def spellings(self) -> np.ndarray:
        """Each row's text, or None."""
        return self.spread(self.texts.to_numpy(zero_copy_only=False), None)

    def share(self, chosen: np.ndarray) -> float:
        """The share of filled cells that have one of the chosen spellings."""
        return self.counts[chosen].sum() / max(self.counts.sum(), 1)


def distinct(column: pa.Array, gaps: list[str] | None = None) -> Distinct:
    """Trim every cell, and mark the usual ways of writing nothing, and `gaps`, as missing."""
    encoded = pc.utf8_trim_whitespace(as_text(column)).dictionary_encode()
    tokens = pa.array([*MISSING, *SPREADSHEET_ERRORS, *(gaps or [])], pa.large_string())
    filled = ~flags(pc.is_in(pc.utf8_lower(encoded.dictionary), tokens))
    renumbered = np.append(np.where(filled, np.cumsum(filled) - 1, -1), -1)
    codes = renumbered[encoded.indices.fill_null(-1).to_numpy()]
    return counted(encoded.dictionary.filter(filled), codes)


def counted(texts: pa.Array, codes: np.ndarray) -> Distinct:
    """Rows that hold these `texts`, by their `codes`."""
    return Distinct(texts, np.bincount(codes + 1, minlength=len(texts) + 1)[1:], codes)


def as_text(column: pa.Array) -> pa.Array:
    """Cells of any type as text."""
    if pa.types.is_large_string(column.type):
        return column
    if pa.types.is_dictionary(column.type):
        return as_text(column.dictionary).take(column.indices)
    try:
        return column.cast(pa.large_string())
    except pa.ArrowException:  # Lists, records and bytes have no text cast.
        cells = [None if cell is None else str(cell) for cell in python_cells(column)]
        return pa.array(cells, pa.large_string())


def python_cells(column: pa.Array) -> list[Any]:
    """Cells as Python's values, but as text for a time that it cannot hold, as after 9999."""
    try:
        return column.to_pylist()
    except (OverflowError, ValueError):
        return [*map(_python_cell, column)]


def _python_cell(cell: pa.Scalar) -> Any:
    try:
        return cell.as_py()
    except (OverflowError, ValueError):
        if isinstance(cell, pa.StructScalar):
            return {name: _python_cell(field) for name, field in cell.items()}
        if isinstance(cell, pa.MapScalar):
            return [tuple(pair.values()) for pair in python_cells(cell.values)]
        if isinstance(cell, pa.ListScalar):
            return python_cells(cell.values)
        if isinstance(cell, pa.DictionaryScalar | pa.ExtensionScalar):
            return _python_cell(cell.value)
        if isinstance(cell, pa.TimestampScalar):
            return str(np.datetime64(cell.value, cell.type.unit))
        return str(cell.cast(pa.string()))


def is_period(column: pa.Array) -> bool:
    return getattr(column.type, "extension_name", None) == "pandas.period"


def as_shown(column: pa.Array) -> pa.Array:
    """The column as its owner knows it: pandas stores a period as a count."""
    return pa.array(column.to_pandas().astype("string")) if is_period(column) else column


def compact(column: pa.Array) -> pa.DictionaryArray:
    """The column with each value held once. Lists, records and the like become text."""
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    odd = pa.types.is_nested(column.type) or pa.types.is_null(column.type)
    return (as_text(column) if odd else column).dictionary_encode()


def factorised(column: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The values that occur, with null last if any cell is, and each row's place among them."""
    column = compact(column)
    codes = column.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    values = pa.concat_arrays([column.dictionary, pa.nulls(1, column.dictionary.type)])
    used = np.zeros(len(values), bool)
    used[codes] = True
    return values.filter(used), (np.cumsum(used, dtype=np.int32) - 1)[codes]


def category_keys(texts: pa.Array) -> pa.Array:
    """One key for spellings of one category: "Oslo" and "OSLO"; "007", "7" and "7.0"."""
    folded = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    folded = pc.utf8_rtrim(pc.replace_substring_regex(folded, r"\s+", " "), ".")
    return pc.replace_substring_regex(folded, r"^0*(\d+)(?:\.0+)?$|^0 days, ", r"\1")


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts match a regular expression from end to end, in any letter case."""
    return flags(pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True))


def flags(mask: pa.Array) -> np.ndarray:
    """An Arrow mask in NumPy, with null as False."""
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def floats(column: pa.Array) -> np.ndarray:
    """An Arrow column as float64, with null as NaN."""
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def in_groups(
    job: Callable[[Sequence[pa.Array], pa.Array], Iterable[Any]], columns: Sequence[pa.Array]
) -> list[Any]:
    """A result for each text column, from `job` of some columns and their cells end to end.

    A call into Arrow costs as much as hundreds of cells, which tells on a short and wide table.
    """
    if not columns:
        return []

    def results(group: Sequence[pa.Array]) -> list[Any]:
        return list(job(group, pa.concat_arrays(group) if len(group) > 1 else group[0]))

    groups = [columns[own] for own in stretches(len(columns), len(columns[0]), _GROUP_CELLS)]
    return [result for own in in_threads(results, groups) for result in own]


def plain_columns(columns: Sequence[pa.Array]) -> list[np.ndarray | None]:
    """`plain_floats` of each of several text columns of one length."""

    def read(group: Sequence[pa.Array], cells: pa.Array) -> Iterable[np.ndarray | None]:
        if (values := plain_floats(cells)) is not None:
            return values.reshape(len(group), len(group[0]))
        return map(plain_floats, group) if len(group) > 1 else [None]

    return in_groups(read, columns)


def plain_floats(texts: pa.Array) -> np.ndarray | None:
    """Texts as numbers if a program would write them all so, and otherwise None."""
    # A cast is slow over every cell that fails, so try a few cells first.
    for cells in [texts[:: len(texts) // 16], texts] if len(texts) > 200 else [texts]:
        gaps = pc.is_in(cells, PLAIN_GAPS)
        try:
            values = floats(pc.if_else(gaps, None, cells) if gaps.true_count else cells)
        except pa.ArrowInvalid:
            return None
    return values

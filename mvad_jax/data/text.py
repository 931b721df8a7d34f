"""The cells of a column as tidy text, each distinct spelling held once."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ["", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n"]
SPREADSHEET_ERRORS = ["#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!"]
# Among numbers or dates these mark a gap, but "none" may well be a category.
PLACEHOLDERS = ["none", "nil", "missing", "?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"]

_PLAIN_GAPS = pa.array(["", "NA"], pa.large_string())


class Distinct(NamedTuple):
    """A column's spellings, how often each occurs, and each row's spelling (-1 if missing)."""

    texts: pa.Array
    counts: np.ndarray
    codes: np.ndarray

    def take(self, rows: np.ndarray) -> "Distinct":
        """The same spellings, counted over some of the rows."""
        return _counted(self.texts, self.codes[rows])

    def spread(self, values: np.ndarray, missing: object = np.nan) -> np.ndarray:
        """One value for each row, from one for each spelling."""
        return np.append(values, np.array(missing, values.dtype))[self.codes]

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
    return _counted(encoded.dictionary.filter(filled), codes)


def _counted(texts: pa.Array, codes: np.ndarray) -> Distinct:
    return Distinct(texts, np.bincount(codes + 1, minlength=len(texts) + 1)[1:], codes)


def as_text(column: pa.Array) -> pa.Array:
    """Cells of any type as text."""
    if pa.types.is_dictionary(column.type):
        return as_text(column.dictionary).take(column.indices)
    try:
        return column.cast(pa.large_string())
    except pa.ArrowException:  # Lists, records and bytes have no text cast.
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.array(cells, pa.large_string())


def category_keys(texts: pa.Array) -> pa.Array:
    """One key for spellings of one category: "Oslo" and "OSLO"; "007", "7" and "7.0"."""
    folded = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    folded = pc.utf8_rtrim(pc.replace_substring_regex(folded, r"\s+", " "), ".")
    return pc.replace_substring_regex(folded, r"^0*(\d+)(?:\.0+)?$", r"\1")


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts match a regular expression from end to end, in any letter case."""
    return flags(pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True))


def flags(mask: pa.Array) -> np.ndarray:
    """An Arrow mask in NumPy, with null as False."""
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def floats(column: pa.Array) -> np.ndarray:
    """An Arrow column as float64, with null as NaN."""
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def plain_floats(texts: pa.Array) -> np.ndarray | None:
    """Texts as numbers if a program would write them all so, and otherwise None."""
    # A failing cast is slow, so try a few cells of a long column first.
    for cells in [texts[:100], texts] if len(texts) > 1000 else [texts]:
        try:
            values = floats(pc.if_else(pc.is_in(cells, _PLAIN_GAPS), None, cells))
        except pa.ArrowInvalid:
            return None
    return values

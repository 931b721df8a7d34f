"""Numbers as people write them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.data.columns.readings import Readings
from mvad_jax.data.columns.text import Distinct, flags, floats, in_groups, matches, plain_columns

_HEAD_ROWS = 1000
_ORNAMENTS = r"^([-+(]?)\s*\p{Sc}\pZ*|\pZ*[\p{Sc}%]$"
_GROUPERS = "\\pZ'\N{RIGHT SINGLE QUOTATION MARK}"
_THOUSANDS_OR_DECIMAL = r"[-+]?[1-9]\d{0,2}\.\d{3}"


def read_numbers(cells: Distinct) -> Readings:
    """Each spelling's value with a decimal point, and with a decimal comma."""
    texts = pc.replace_substring_regex(pc.utf8_normalize(cells.texts, "NFKC"), _ORNAMENTS, r"\1")
    texts = pc.replace_substring_regex(texts, "^\\((.*)\\)$|^\N{MINUS SIGN}(.*)$", r"-\1\2")
    return Readings(cells, _parse(texts, ".", ","), _parse(texts, ",", "."))


def doubtful_numbers(readings: Readings) -> np.ndarray:
    """Spellings that need the user's word. "1.234" does only beside whole numbers such as 987."""
    dotted = matches(readings.cells.texts, _THOUSANDS_OR_DECIMAL)
    hundreds = matches(readings.cells.texts, r"[-+]?\d{2,3}")
    beside_hundreds = hundreds.any() and np.abs(readings.without[hundreds]).max() >= 100
    return readings.two_faced & (~dotted | beside_hundreds)


def plain_numbers(columns: Sequence[pa.Array]) -> list[np.ndarray | None]:
    """The fast path: the values of each text column that no convention could read another way."""
    found = plain_columns(columns)
    plain = [at for at, values in enumerate(found) if values is not None]
    settled: list[bool] = []
    for group, cells in in_groups([columns[at][:_HEAD_ROWS] for at in plain]):
        decimals = flags(pc.match_substring(cells, ".")) & ~matches(cells, _THOUSANDS_OR_DECIMAL)
        settled += decimals.reshape(len(group), len(group[0])).any(1).tolist()
    for at, has_decimals in zip(plain, settled, strict=True):
        if not has_decimals and pc.any(pc.match_substring(columns[at], ".")).as_py():
            found[at] = None
    return found


def _parse(texts: pa.Array, decimal: str, grouper: str) -> np.ndarray:
    group = f"[{grouper}{_GROUPERS}]"
    # Groups of two before the last three are the Indian style, 12,34,567.
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+{group}\d{{3}}"
    number = (
        rf"[-+]?(?:(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?|inf|infinity)"
    )
    valid = pc.if_else(matches(texts, number), texts, None)
    return floats(pc.replace_substring(pc.replace_substring_regex(valid, group, ""), decimal, "."))

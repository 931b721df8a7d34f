"""Known conditions of rows, such as a machine type or a class, as small whole numbers."""

import dataclasses
from typing import Any, Self

import numpy as np

from mvad_jax.data.frames import is_arrow_column
from mvad_jax.data.notices import listed
from mvad_jax.storable import storable

_MOST_CONDITIONS = 1000
_FEW_CONDITIONS = 10


@storable
@dataclasses.dataclass(frozen=True)
class Conditions:
    """The conditions seen in training. 3, 3.0 and "3" are one condition, as a CSV file needs."""

    values: list[Any]

    @classmethod
    def fit(cls, given: Any, rows: int) -> Self:
        """The distinct values, in order. Every training row must have one."""
        if isinstance(given, str):
            raise ValueError(
                f"fitting takes each row's condition, such as frame[{given!r}], not a name"
            )
        cells, codes = _cells(given, rows)
        if (missing := np.array([cell is None for cell in cells], bool)[codes]).any():
            raise ValueError(
                f"condition is missing in row {missing.argmax()}, and every training row needs one"
            )
        values = list({_key(value): value for value in cells}.values())
        if len(values) > min(_MOST_CONDITIONS, max(rows // 2, _FEW_CONDITIONS)):
            raise ValueError(
                f"condition has {len(values):,} different values in {rows:,} rows; it must be a "
                "category that many rows share, such as a machine type"
            )
        return cls(sorted(values, key=lambda value: (isinstance(value, str), value)))

    def encode(self, given: Any, rows: int) -> np.ndarray:
        """Each row's place in `values`, or -1 if its condition is missing."""
        cells, codes = _cells(given, rows)
        known = {_key(value): place for place, value in enumerate(self.values)}
        places = {v: -1 if v is None else known.get(_key(v)) for v in cells}
        if unseen := [repr(value) for value, place in places.items() if place is None]:
            raise ValueError(
                f"the condition {listed(unseen)} was not seen in training; "
                f"the known ones are {listed(map(repr, self.values))}"
            )
        return np.array([places[cell] for cell in cells], np.int32)[codes]


def _cells(given: Any, rows: int) -> tuple[list[Any], np.ndarray]:
    """The plain values that occur, and each row's place among them. One may stand for all rows."""
    if is_arrow_column(given) and len(given) == rows:
        from mvad_jax.data.columns.text import factorised

        values, codes = factorised(given)
        return [*map(_plain, values.to_pylist())], codes
    typed = isinstance(getattr(given, "dtype", None), np.dtype)
    given = given.to_pylist() if is_arrow_column(given) else given
    cells = np.asarray(given, None if typed and given.dtype.kind in "biufU" else object)
    if cells.shape not in ((), (rows,), (rows, 1)):
        raise ValueError(
            f"condition must hold one value for each of the {rows:,} rows, "
            f"but has the shape {cells.shape}"
        )
    cells = cells.ravel()[:rows]
    if cells.dtype != object:
        values = np.unique(cells)
        found, codes = [*map(_plain, values)], np.searchsorted(values, cells)
    else:
        places: dict[Any, int] = {}
        numbered = (places.setdefault(_plain(cell), len(places)) for cell in cells)
        codes, found = np.fromiter(numbered, np.int32, len(cells)), list(places)
    return found, np.broadcast_to(codes, rows)


def _plain(cell: Any) -> Any:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, int | float | str):
        return None if cell != cell or cell == "" else cell
    return None if cell is None or str(cell) in ("<NA>", "NaT") else str(cell)


def _key(value: Any) -> str:
    return str(value).strip().removesuffix(".0")

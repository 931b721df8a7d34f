"""Known conditions of rows, such as a machine type or a class, as small whole numbers."""

import dataclasses
from typing import Any, Self

import numpy as np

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
        cells = _cells(given, rows)
        if None in cells:
            raise ValueError(
                f"condition is missing in row {cells.index(None)}, and every training row needs one"
            )
        values = list({_key(value): value for value in dict.fromkeys(cells)}.values())
        if len(values) > min(_MOST_CONDITIONS, max(rows // 2, _FEW_CONDITIONS)):
            raise ValueError(
                f"condition has {len(values):,} different values in {rows:,} rows; it must be a "
                "category that many rows share, such as a machine type"
            )
        return cls(sorted(values, key=lambda value: (isinstance(value, str), value)))

    def encode(self, given: Any, rows: int) -> np.ndarray:
        """Each row's place in `values`, or -1 if its condition is missing."""
        cells = _cells(given, rows)
        known = {_key(value): place for place, value in enumerate(self.values)}
        places = {v: -1 if v is None else known.get(_key(v)) for v in dict.fromkeys(cells)}
        if unseen := [repr(value) for value, place in places.items() if place is None]:
            raise ValueError(
                f"the condition {listed(unseen)} was not seen in training; "
                f"the known ones are {listed(map(repr, self.values))}"
            )
        return np.array([places[cell] for cell in cells], np.int32)


def _cells(given: Any, rows: int) -> list[Any]:
    """One plain value or None for each row. A single value stands for all rows."""
    cells = np.asarray(given.to_pylist() if hasattr(given, "to_pylist") else given, object)
    if cells.shape not in ((), (rows,), (rows, 1)):
        raise ValueError(
            f"condition must hold one value for each of the {rows:,} rows, "
            f"but has the shape {cells.shape}"
        )
    return [_plain(cell) for cell in np.broadcast_to(cells.ravel(), rows)]


def _plain(cell: Any) -> Any:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, int | float | str):
        return None if cell != cell or cell == "" else cell
    return None if cell is None or str(cell) in ("<NA>", "NaT") else str(cell)


def _key(value: Any) -> str:
    return str(value).strip().removesuffix(".0")

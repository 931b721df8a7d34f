"""The fitted column encoder."""

import dataclasses
from typing import Any, Self

import numpy as np

from mvad_jax.data.columns.layout import Layout, TypedTable
from mvad_jax.data.encoders.categories import CategoryEncoder
from mvad_jax.data.encoders.dates import DateEncoder
from mvad_jax.data.encoders.encoder import Reasons, largest
from mvad_jax.data.encoders.scaling import Scaling
from mvad_jax.data.table import Name
from mvad_jax.storable import storable

_SAMPLE_ROWS = 1000


@storable
@dataclasses.dataclass(frozen=True)
class TableEncoder:
    """A table as one float32 matrix: its numbers, then its categories, then its dates."""

    layout: Layout
    scaling: Scaling
    others: list[Any]
    """The encoders of the category and date columns."""
    whole: np.ndarray
    unsigned: np.ndarray
    """Which number columns hold no fractions, and no negatives; so should what is expected."""

    file_shape = None

    @classmethod
    def fit(cls, table: TypedTable) -> Self:
        others = [*map(CategoryEncoder.fit, table.categories), *map(DateEncoder.fit, table.dates)]
        sample = table.numbers[:: len(table) // _SAMPLE_ROWS + 1].astype(float)
        whole, unsigned = ~np.array([(sample > np.floor(sample)).any(0), (sample < 0).any(0)])
        return cls(table.layout, Scaling.fit(table.numbers), others, whole, unsigned)

    @property
    def used(self) -> list[Name]:
        return self.layout.used

    @property
    def left_out(self) -> dict[Name, str]:
        return self.layout.left_out

    @property
    def edges(self) -> np.ndarray:
        """Column `i` of `layout.used` owns the features from `edges[i]` up to `edges[i + 1]`."""
        return np.cumsum([0, *[1] * len(self.layout.numbers), *(e.width for e in self.others)])

    def read(self, data: Any) -> TypedTable:
        return self.layout.read(data)

    def encode(self, table: TypedTable) -> np.ndarray:
        numbers = self.scaling.apply(table.numbers)
        if not self.others:
            return numbers
        pairs = zip(self.others, table.others, strict=True)
        return np.hstack([numbers, *(e.encode(cells) for e, cells in pairs)], dtype=np.float32)

    def describe(
        self, table: TypedTable, blame: np.ndarray, expected: np.ndarray, top: int
    ) -> Reasons:
        edges, count = self.edges, len(self.layout.numbers)
        column_blame = np.add.reduceat(blame, edges[:-1], axis=1)
        chosen = largest(column_blame, top)
        seen, usual = np.empty((2, *chosen.shape), object)

        rows, places = np.nonzero(chosen < count)
        seen[rows, places] = table.numbers[rows, chosen[rows, places]].astype(float)
        usual[rows, places] = self._numbers(expected[:, :count])[rows, chosen[rows, places]]
        pairs = zip(self.others, table.others, strict=True)
        for column, (encoder, cells) in enumerate(pairs, count):
            rows, places = np.nonzero(chosen == column)
            if rows.size:
                own = slice(edges[column], edges[column + 1])
                held = cells.take(rows)
                seen[rows, places] = encoder.observed(held)
                usual[rows, places] = encoder.expected(held, expected[rows, own], blame[rows, own])

        names = np.array(self.layout.used, object)
        return Reasons(names[chosen], seen, usual, np.take_along_axis(column_blame, chosen, 1))

    def _numbers(self, features: np.ndarray) -> np.ndarray:
        numbers = self.scaling.invert(features)
        numbers = np.where(self.unsigned, numbers.clip(0), numbers)
        return np.where(self.whole, numbers.round() + 0.0, numbers)  # Adding 0.0 clears a -0.0.

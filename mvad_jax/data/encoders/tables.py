"""The fitted column encoder."""

import dataclasses
from typing import Any, Self

import numpy as np

from mvad_jax.data.columns.layout import Layout
from mvad_jax.data.columns.typed import TypedTable, moment_texts
from mvad_jax.data.encoders.categories import CategoryEncoder
from mvad_jax.data.encoders.dates import DateEncoder
from mvad_jax.data.encoders.encoder import Reasons, largest
from mvad_jax.data.encoders.levels import Levels, fit_levels
from mvad_jax.data.encoders.scaling import KNEE, LIMIT, Scaling
from mvad_jax.data.table import Name
from mvad_jax.storable import storable

_SAMPLE_ROWS = 2000


class ColumnEncoder:
    """What the encoders of one table share."""

    layout: Layout
    file_shape = None

    @property
    def given(self) -> list[Name]:
        return self.layout.names

    @property
    def used(self) -> list[Name]:
        return self.layout.used

    @property
    def left_out(self) -> dict[Name, str]:
        return self.layout.left_out

    @property
    def vocabularies(self) -> list[CategoryEncoder]:
        """The known categories of each of `layout.categories`."""
        raise NotImplementedError

    def read(self, data: Any) -> TypedTable:
        return self.layout.read(data)


@storable
@dataclasses.dataclass(frozen=True)
class TableEncoder(ColumnEncoder):
    """A table as one float32 matrix: its numbers, then its categories, then its dates.

    If any column has a fence, a last feature is 0 within all fences and out of range beyond one.
    """

    layout: Layout
    scaling: Scaling
    others: list[Any]
    """The encoders of the category and date columns."""
    whole: np.ndarray
    unsigned: np.ndarray
    """Which number columns hold no fractions, and no negatives; so should what is expected."""
    levels: dict[int, Levels] = dataclasses.field(default_factory=dict)

    @classmethod
    def fit(cls, table: TypedTable) -> Self:
        dates = map(table.tame, table.layout.dates)
        others = [*map(CategoryEncoder.fit, table.categories), *map(DateEncoder.fit, dates)]
        sample = table.numbers[:: len(table) // _SAMPLE_ROWS + 1]
        whole, unsigned = ~np.array([(sample > np.floor(sample)).any(0), (sample < 0).any(0)])
        scaling = Scaling.fit(table.numbers)
        levels = {} if whole.all() else fit_levels(sample, scaling.apply(sample))
        return cls(table.layout, scaling, others, whole, unsigned, levels)

    @property
    def edges(self) -> np.ndarray:
        """Column `i` of `layout.used` owns the features from `edges[i]` up to `edges[i + 1]`."""
        return np.cumsum([0, *[1] * len(self.layout.numbers), *(e.width for e in self.others)])

    @property
    def vocabularies(self) -> list[CategoryEncoder]:
        return self.others[: len(self.layout.categories)]

    @property
    def width(self) -> int:
        return int(self.edges[-1]) + bool(self.layout.fences)

    def encode(self, table: TypedTable) -> np.ndarray:
        numbers = self.scaling.apply(table.numbers)
        for at, levels in self.levels.items():
            numbers[:, at] = levels.snap(numbers[:, at])
        blocks = [e.encode(cells) for e, cells in zip(self.others, table.others, strict=True)]
        if self.layout.fences:
            excess = self._excesses(table).max(1, keepdims=True)
            blocks.append(np.where(excess > 0, LIMIT + KNEE * excess, 0))
        return np.hstack([numbers, *blocks], dtype=np.float32) if blocks else numbers

    def decode(self, features: np.ndarray) -> Any:
        """A frame of the used columns in their own units, or an array for a table of bare numbers.

        A category is the likeliest one. Of a date, only the hour, weekday or month is known.
        """
        edges, count = self.edges, len(self.layout.numbers)
        numbers = self.numbers(features[:, :count])
        if self.layout.numbers == list(range(len(self.layout.names))):
            return numbers

        import pandas as pd

        blocks = np.split(features, edges[count:], axis=1)[1:]
        others = (own.decode(block) for own, block in zip(self.others, blocks, strict=False))
        columns = dict(zip(self.used, [*numbers.T, *others], strict=True))
        order = [name for name in self.given if name in columns]
        return pd.DataFrame({name: columns[name] for name in (*order, *columns)})

    def describe(
        self, table: TypedTable, blame: np.ndarray, expected: np.ndarray, top: int
    ) -> Reasons:
        edges, count, names = self.edges, len(self.layout.numbers), list(self.layout.places)
        column_blame = np.zeros((len(table), len(names)))
        column_blame[:, : len(edges) - 1] = np.add.reduceat(blame[:, : edges[-1]], edges[:-1], 1)
        wild = np.zeros(column_blame.shape, bool)
        if self.layout.fences:
            excesses = self._excesses(table)
            fenced = [self.layout.places[name] for name in self.layout.fences]
            wild[:, fenced] = excesses > 0
            shares = excesses / excesses.sum(1, keepdims=True).clip(1)
            column_blame[:, fenced] += blame[:, -1:] * shares
        chosen = largest(column_blame, min(top, len(edges) - 1))
        seen, usual = np.empty((2, *chosen.shape), object)

        numbers = self.numbers(expected[:, :count])
        for column in np.unique(chosen):
            rows, places = np.nonzero(chosen == column)
            held, name = table[rows], names[column]
            seen[rows, places] = held.shown(name)
            if column < count:
                usual[rows, places] = numbers[rows, column]
            elif column < len(edges) - 1:
                own = slice(edges[column], edges[column + 1])
                usual[rows, places] = self.others[column - count].expected(
                    held.column(name), expected[rows, own], blame[rows, own]
                )
            if (beyond := wild[rows, column]).any():
                usual[rows[beyond], places[beyond]] = typical_of(self.layout, name)
        ranked = np.take_along_axis(column_blame, chosen, 1)
        return Reasons(np.array(names, object)[chosen], seen, usual, ranked)

    def numbers(self, features: np.ndarray) -> np.ndarray:
        """What the number columns' features stand for."""
        numbers = self.scaling.invert(features)
        numbers = np.where(self.unsigned, numbers.clip(0), numbers)
        return np.where(self.whole, numbers.round() + 0.0, numbers)  # Adding 0.0 clears a -0.0.

    def _excesses(self, table: TypedTable) -> np.ndarray:
        fences = self.layout.fences.items()
        return np.column_stack([fence.excess(table.column(name)) for name, fence in fences])


def typical_of(layout: Layout, name: Name) -> Any:
    """A usual value of a column, if it has a fence."""
    if (fence := layout.fences.get(name)) is None:
        return None
    dated = layout.kind_of(name) == "date"
    return moment_texts(np.array([fence.typical]))[0] if dated else fence.typical

"""A table's columns as values, each in the role that its layout gives it."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from mvad_jax.data.table import Name

if TYPE_CHECKING:
    from mvad_jax.data.columns.layout import Layout
    from mvad_jax.data.columns.text import Distinct


@dataclasses.dataclass(frozen=True)
class TypedTable:
    """The columns in use, as values. Dates are seconds since 1970."""

    layout: "Layout"
    numbers: np.ndarray
    categories: list["Distinct"] = dataclasses.field(default_factory=list)
    dates: list[np.ndarray] = dataclasses.field(default_factory=list)
    watched: dict[Name, Any] = dataclasses.field(default_factory=dict)
    """Those of the layout's watched columns that this table has."""
    words: dict[Name, "Distinct"] = dataclasses.field(default_factory=dict)
    """The cells that stand among numbers or dates, and were read as missing."""

    @property
    def others(self) -> list[Any]:
        """The columns that are not numbers."""
        return [*self.categories, *self.dates]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: np.ndarray) -> "TypedTable":
        return TypedTable(
            self.layout,
            self.numbers[rows],
            [cells.take(rows) for cells in self.categories],
            [moments[rows] for moments in self.dates],
            {name: cells.take(rows) for name, cells in self.watched.items()},
            {name: cells.take(rows) for name, cells in self.words.items()},
        )

    def column(self, name: Name) -> Any:
        """A used or watched column. A watched one that the table lacks is all NaN."""
        if name in self.layout.watched:
            return self.watched.get(name, np.full(len(self), np.nan))
        at = self.layout.places[name] - self.numbers.shape[1]
        return self.numbers[:, at] if at < 0 else self.others[at]

    def tame(self, name: Name) -> np.ndarray:
        """A column that has a fence, with NaN for what lies beyond it."""
        return self.layout.fences[name].inside(self.column(name))

    def gaps(self) -> np.ndarray:
        """Which cells have no value, in the used columns and then the watched ones."""
        whole = np.zeros(len(self))
        rest = [*self.others, *(self.watched.get(name, whole) for name in self.layout.watched)]
        gaps = [np.isnan(own) if isinstance(own, np.ndarray) else own.codes < 0 for own in rest]
        return np.column_stack([np.isnan(self.numbers), *gaps]) if gaps else np.isnan(self.numbers)

    def shown(self, name: Name) -> np.ndarray:
        """A column's cells as their owner knows them."""
        cells = self.column(name)
        if not isinstance(cells, np.ndarray):
            return cells.spellings()
        dated = self.layout.kind_of(name) == "date"
        shown = moment_texts(cells) if dated else cells.astype(float).astype(object)
        if (words := self.words.get(name)) is not None:
            return np.where(words.codes >= 0, words.spellings(), shown)
        return shown


def moment_texts(moments: np.ndarray) -> np.ndarray:
    """Seconds since 1970 as dates, with the time unless it is midnight."""
    texts = np.datetime_as_string(moments.astype("datetime64[s]"))
    shown = np.array([text.replace("T", " ").removesuffix(" 00:00:00") for text in texts], object)
    shown[np.isnan(moments)] = None
    return shown

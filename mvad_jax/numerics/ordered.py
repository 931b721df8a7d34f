"""Order statistics of many columns at once, in NumPy. A wide table has too many for a loop."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mvad_jax.cores import in_threads, stretches

Result = TypeVar("Result")


class Runs(NamedTuple):
    """Stretches of equal cells, by column and then by value. Each array has one entry for each."""

    columns: np.ndarray
    starts: np.ndarray
    counts: np.ndarray

    def take(self, chosen: np.ndarray) -> "Runs":
        return Runs._make(field[chosen] for field in self)

    def bounds(self, width: int) -> np.ndarray:
        """The runs of column `i` are those from `bounds[i]` up to `bounds[i + 1]`."""
        return np.searchsorted(self.columns, np.arange(width + 1))

    def of_columns(self, columns: np.ndarray) -> Iterator[tuple[int, slice]]:
        """Each of some columns, with the place of its runs."""
        first, after = (np.searchsorted(self.columns, columns, side) for side in ("left", "right"))
        return zip(columns.tolist(), map(slice, first, after), strict=True)

    def totals(self, values: np.ndarray, width: int) -> np.ndarray:
        """For each column, the sum of a value over its runs."""
        return np.bincount(self.columns, values, width)

    def earlier(self, values: np.ndarray) -> np.ndarray:
        """For each run, the sum of a count over those before it in its column."""
        before = np.cumsum(values) - values
        return before - before[np.searchsorted(self.columns, self.columns)]


class Ordered(NamedTuple):
    """A line of `cells` for each column, whose first `sizes` are its values in rising order.

    >>> ordered = Ordered.of(np.array([[3, 7], [1, np.nan], [3, 5]]))
    >>> ordered.sizes.tolist(), ordered.at(ordered.sizes - 1).tolist()
    ([3, 2], [3.0, 7.0])
    >>> np.array(ordered.runs()).tolist()
    [[0, 0, 1, 1], [0, 1, 0, 1], [1, 2, 1, 1]]
    """

    cells: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, numbers: np.ndarray) -> "Ordered":
        """From `(rows, columns)`, in which NaN is a gap. The gaps follow the values."""
        cells = np.array(numbers.T, np.float32 if numbers.dtype == np.float32 else float, order="C")
        cells.sort()
        sizes = np.full(len(cells), len(numbers))
        gappy = np.isnan(cells[:, -1:]).any(1)
        sizes[gappy] -= np.isnan(cells[gappy]).sum(1)
        return cls(cells[:, : sizes.max(initial=1)], sizes)

    def at(self, places: Any, columns: Any = None) -> np.ndarray:
        """One cell of each column, or of these `columns`. Beyond the values it means nothing."""
        columns = np.arange(len(self.cells)) if columns is None else columns
        return self.cells[columns, np.clip(places, 0, self.cells.shape[1] - 1)]

    def median(self) -> np.ndarray:
        return (self.at((self.sizes - 1) // 2) + self.at(self.sizes // 2)) / 2

    def clipped(self, limit: float) -> "Ordered":
        """In float64, and within a size at which sums and products stay finite."""
        return Ordered(np.clip(self.cells, -limit, limit, dtype=float), self.sizes)

    def runs(self, fewest: int = 1, within: float = 0) -> Runs:
        """Those of at least `fewest` cells. A step of up to `within` does not end one."""
        width, length = self.cells.shape
        later, earlier = self.cells[:, 1:], self.cells[:, :-1]
        starting = np.zeros((width, length + 1), bool)
        starting[:, 1:-1] = later - earlier > within if within else later > earlier
        starting[:, 0] = starting[np.arange(width), self.sizes] = True
        places = np.flatnonzero(starting)
        counts = np.diff(places, append=starting.size)
        kept = counts >= fewest
        kept[np.searchsorted(places, np.arange(width) * (length + 1) + self.sizes)] = False  # Gaps.
        columns = (places := places[kept]) // (length + 1)
        return Runs(columns, places - columns * (length + 1), counts[kept])


def by_columns(job: Callable[[slice], Result], shape: tuple[int, ...]) -> list[Result]:
    """`job` of each block of a matrix's columns. The blocks fit the cache and share the cores."""
    return in_threads(job, stretches(shape[1], shape[0]))


def cells_where(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.nonzero` of a matrix, but far quicker where few cells are true."""
    return np.divmod(np.flatnonzero(mask), max(mask.shape[1], 1))

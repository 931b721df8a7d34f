"""Whether rows are a time series, are merely sorted, or come in no order at all.

In a series a row is more like the next one than like one a little further on. In a sorted table
that holds only for the column that it is sorted by, and for those that follow that column closely.
"""

from typing import Any, NamedTuple

import numpy as np

from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.table import Name
from mvad_jax.storable import storable

_FEWEST_ROWS = 50
_MOST_PAIRS, _MOST_COLUMNS = 512, 48
_NEAREST_LAG, _FURTHEST_LAG = 4, 32
_STRETCHES = 16
_ONE_WAY, _FEWEST_MOVES = 0.9, 20
_FOLLOWS_KEY = 0.8
_LEAST_LEAD = 0.25
_DEVIATIONS = 4.5


@storable
class Order(NamedTuple):
    """The `kind` is "series", "sorted" or "unknown"."""

    kind: str = "unknown"
    newest_first: bool = False
    groups: tuple[Name, ...] = ()
    """The columns that tell apart several series, of which one follows the other."""
    clock: Name | None = None
    """The column of dates that the series is in the order of."""

    @property
    def is_series(self) -> bool:
        return self.kind == "series"

    def lateness(self, table: TypedTable) -> np.ndarray:
        """How far through its own series each row comes, from 0 to 1."""
        begins = np.arange(len(table)) == 0
        for values in (_values(table, name) for name in self.groups):
            begins[1:] |= np.abs(np.diff(values)) > 0
        starts, series = np.flatnonzero(begins), np.cumsum(begins) - 1
        lengths = np.diff(starts, append=len(table))
        through = (np.arange(len(table)) - starts[series] + 0.5) / lengths[series]
        return 1 - through if self.newest_first else through


@np.errstate(invalid="ignore", over="ignore", divide="ignore")
def order_of(table: TypedTable) -> Order:
    """Judged on some hundreds of rows and some dozens of columns, however large the table is."""
    rows, layout = len(table), table.layout
    if rows < _FEWEST_ROWS:
        return Order()
    lag = int(np.clip(rows // 50, _NEAREST_LAG, _FURTHEST_LAG))
    at = np.sort(np.random.default_rng(0).choice(rows - lag, min(rows - lag, _MOST_PAIRS), False))
    places = np.arange(0, len(layout.numbers), len(layout.numbers) // _MOST_COLUMNS + 1)
    calendar = np.array([layout.numbers[place] in layout.fences for place in places], bool)

    def measured(shift: int) -> np.ndarray:
        return table.numbers[np.ix_((at + shift) % rows, places)].astype(float)

    here, following = measured(0), measured(1)
    keys = _directions(here, following) != 0
    tied = keys & (np.mean(here == following, 0) > 0.1)
    groups = [name for name in layout.categories if _is_grouped(table.column(name).codes, at)]
    groups += [layout.numbers[places[own]] for own in np.flatnonzero(tied)]
    several = tuple(name for name in groups if name not in layout.fences)

    if (clock := _clock(table, at)) is not None:
        name, direction = clock
        moments = table.column(name)
        # Several sensors may take turns, each with a row at every tick.
        turns = round(1 / max(np.mean(moments[at] != moments[at + 1]), 20 / rows))
        compared = [(step, far) for step in {1, turns} for far in (step * lag, rows // 3)]
        triples = ([measured(by)[:, ~calendar] for by in (0, *pair)] for pair in compared)
        if not any(_is_nearer(*triple) for triple in triples):
            return Order()
        restarts = (np.diff(moments[at]) * direction < 0).any()
        dated = name if layout.kind_of(name) == "date" else None
        return Order("series", bool(direction < 0), several if restarts else (), dated)

    free = ~_follows(here, here[:, keys]) & ~keys & ~calendar
    for far in (lag, rows // _STRETCHES):
        together = at + far < rows
        for values in (_values(table, name) for name in groups):
            together &= values[at] == values[(at + far) % rows]
        if _is_nearer(*(own[together][:, free] for own in (here, following, measured(far)))):
            return Order("series", False, several)
    return Order("sorted" if groups or keys.any() else "unknown")


def _values(table: TypedTable, name: Name) -> np.ndarray:
    cells: Any = table.column(name)
    return cells if isinstance(cells, np.ndarray) else cells.codes


def _clock(table: TypedTable, at: np.ndarray) -> tuple[Name, int] | None:
    """The first column of times that the rows are in the order of, and which way it runs."""
    layout = table.layout
    running = [n for n in layout.watched if layout.left_out[n] == "running clock"]
    for name in [*layout.dates, *(n for n, k in layout.watched.items() if k == "date"), *running]:
        moments = table.column(name)
        if direction := _directions(moments[at, None], moments[at + 1, None])[0]:
            return name, direction
    return None


def _directions(here: np.ndarray, following: np.ndarray) -> np.ndarray:
    """1 for a column that is sorted upwards, if only within groups, -1 for downwards, or 0."""
    steps, strides = following - here, np.diff(here, axis=0)
    up, down = (steps > 0).sum(0), (steps < 0).sum(0)
    rises, falls = up + (strides > 0).sum(0), down + (strides < 0).sum(0)
    mostly = (up + down >= _FEWEST_MOVES) & (np.maximum(up, down) >= _ONE_WAY * (up + down))
    return np.where(mostly, np.sign(up - down), np.sign(rises - falls) * (rises * falls == 0))


def _is_grouped(codes: np.ndarray, at: np.ndarray) -> bool:
    """Whether each category's rows stand together."""
    runs = np.count_nonzero(np.diff(codes[at])) + 1
    return bool(1 < runs == len(np.unique(codes[at])) and np.mean(codes[at] == codes[at + 1]) > 0.5)


def _follows(columns: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Which columns rise or fall closely with any key, by their ranks."""

    def standard(values: np.ndarray) -> np.ndarray:
        mixed = values[np.random.default_rng(0).permutation(len(values))]  # Breaks ties by chance.
        ranks = mixed.argsort(0).argsort(0) - (len(values) - 1) / 2
        return ranks / np.linalg.norm(ranks, axis=0)

    return (np.abs(standard(columns).T @ standard(keys)) > _FOLLOWS_KEY).any(1)


def _is_nearer(here: np.ndarray, near: np.ndarray, far: np.ndarray) -> bool:
    """A sign test of whether, in any column, the near row is the more alike of the two."""
    gains = np.abs(far - here) - np.abs(near - here)
    wins, losses = (gains > 0).sum(0), (gains < 0).sum(0)
    needed = np.maximum(_LEAST_LEAD * len(here), _DEVIATIONS * np.sqrt(wins + losses))
    return bool((wins - losses > needed).any())

"""Three readings of each cell within its own column: its size, its rank and its rarity.

Size suits measurements. Rank and rarity suit counts, codes and other columns of repeated values,
where a distance in the column's units says little.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float

from mvad_jax.numerics.knot_choice import Choice, commonest, fit_tables
from mvad_jax.numerics.knots import at_places, knot_below
from mvad_jax.numerics.ordered import Ordered
from mvad_jax.storable import storable

_LEAST_RARITY_SPREAD = 0.5
_MOSTLY_DISTINCT = 0.995
# A table inverts the normal law to within 1e-6, in less time than importing SciPy would take.
_SCORES = np.linspace(-6, 6, 8193)
_SHARES = np.array([math.erfc(score) / 2 for score in (-_SCORES / math.sqrt(2)).tolist()])


class CellMeasures(NamedTuple):
    """Each is `(rows, columns)`, with a typical spread of one."""

    size: Any
    rank: Any
    rarity: Any


@storable
class Marginals(NamedTuple):
    """For each column, rising knots with the normal score and the rarity of each."""

    knots: Float[Array, "d knots"]
    ranks: Float[Array, "d knots"]
    rarities: Float[Array, "d knots"]
    unseen: Float[Array, " d"]
    """The rarity of a value that is not a knot."""
    gain: Float[Array, " d"]
    tolerance: Float[Array, " d"]
    """A value this near a knot is that knot, rounded."""

    @classmethod
    def fit(cls, values: np.ndarray, observed: np.ndarray) -> "Marginals":
        return cls._make(fit_tables(_tables, values, observed))

    def read(self, values: Float[Array, "n d"], observed: Array) -> CellMeasures:
        """Works in NumPy if it is given NumPy."""
        xp = values.__array_namespace__()
        below = knot_below(self.knots, values + self.tolerance[None])
        low, high = at_places(self.knots, below), at_places(self.knots, below + 1)
        way = xp.clip((values - low) / xp.maximum(high - low, 1e-12), 0, 1)
        rank = (1 - way) * at_places(self.ranks, below) + way * at_places(self.ranks, below + 1)
        on_knot = xp.abs(values - low) <= self.tolerance[None]
        rarity = xp.where(on_knot, at_places(self.rarities, below), self.unseen[None])
        return CellMeasures(values * self.gain[None], rank, xp.where(observed, rarity, 0))

    def snap(self, values: Float[Array, "n d"]) -> Float[Array, "n d"]:
        """The nearest knots: values that the columns really hold."""
        below = knot_below(self.knots, values)
        low, high = at_places(self.knots, below), at_places(self.knots, below + 1)
        return values.__array_namespace__().where(values - low <= high - values, low, high)


def _tables(ordered: Ordered) -> tuple[np.ndarray, ...]:
    runs, rows, width = ordered.runs(), ordered.sizes, len(ordered.sizes)
    bounds = runs.bounds(width)
    distinct = np.diff(bounds)
    shares = (runs.starts + (runs.counts + 1) / 2) / np.repeat(rows + 1, distinct)
    ranks = np.interp(shares, _SHARES, _SCORES)

    # Among many float32 measurements a few coincide by chance, which makes none of them common.
    repeats = distinct < _MOSTLY_DISTINCT * rows
    common = commonest(runs, (runs.counts > 1) & np.repeat(repeats, distinct))
    ties, surprise = runs.take(common), np.zeros(len(ranks))
    own = surprise[common] = -np.log(ties.counts)  # A value that is seen once has none.
    before, half = ties.earlier(ties.counts), rows[ties.columns] / 2
    typical = ties.totals(own * ((before < half) & (before + ties.counts >= half)), width)
    total, squares = (ties.totals(ties.counts * own**power, width) for power in (1, 2))
    spread = np.sqrt((squares / rows - (total / rows) ** 2).clip(_LEAST_RARITY_SPREAD**2))

    choice = Choice.of(ordered, runs, ranks, common)
    # Other values are as rare as the average one that was left out, or as one seen once.
    counts = choice.table(runs.counts, 0)
    others = rows - counts.sum(1)
    unseen = (others > 0) * (total - (counts * choice.table(surprise, 0)).sum(1)) / others.clip(1)

    size = ordered.cells.std(1, float, where=~np.isnan(ordered.cells))
    return (
        choice.knots,
        choice.table(ranks, ranks[bounds[1:] - 1]),
        (choice.table(surprise, unseen) - typical[:, None]) / spread[:, None],
        (unseen - typical) / spread,
        1 / np.where((distinct > 1) & (size > 1e-6), size, 1),
        choice.tolerance,
    )

"""Three readings of each cell within its own column: its size, its rank and its rarity.

Size suits measurements. Rank and rarity suit counts, codes and other columns of repeated values,
where a distance in the column's units says little.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float
from scipy.special import ndtri

from mvad_jax.numerics.knots import SPARE, at_places, choose_knots, knot_below, padded, tolerance_of
from mvad_jax.storable import storable

_LEAST_RARITY_SPREAD = 0.5
_MOSTLY_DISTINCT = 0.995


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
        columns = [_fit_column(v[seen]) for v, seen in zip(values.T, observed.T, strict=True)]
        return cls._make(np.array(field, np.float32) for field in zip(*columns, strict=True))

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


def _fit_column(values: np.ndarray) -> tuple[Any, ...]:
    distinct, counts = np.unique(values if values.size else [0.0], return_counts=True)
    ranks = ndtri((np.cumsum(counts) - counts / 2 + 0.5) / (counts.sum() + 1))
    # Among many float32 measurements a few coincide by chance, which makes none of them common.
    repeats = len(distinct) < _MOSTLY_DISTINCT * counts.sum()
    surprise = -np.log(counts) * repeats
    order = np.argsort(surprise, kind="stable")
    typical = surprise[order][np.searchsorted(np.cumsum(counts[order]), counts.sum() / 2)]
    spread = max(surprise.repeat(counts).std(), _LEAST_RARITY_SPREAD)

    kept = choose_knots(ranks, order[: np.count_nonzero(surprise)])
    # Other values are as rare as the average one that was left out, or as one seen once.
    others = np.delete(np.arange(len(distinct)), kept)
    unseen = surprise[others] @ counts[others] / counts[others].sum() if others.size else 0.0

    return (
        padded(distinct[kept], SPARE),
        padded(ranks[kept], ranks[-1]),
        (padded(surprise[kept], unseen) - typical) / spread,
        (unseen - typical) / spread,
        1 / size if len(distinct) > 1 and (size := values.std()) > 1e-6 else 1.0,
        tolerance_of(distinct[kept]),
    )

"""Three readings of each cell within its own column: its size, its rank and its rarity.

Size suits measurements. Rank and rarity suit counts, codes and other columns of repeated values,
where a distance in the column's units says little.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float
from scipy.special import ndtri

from mvad_jax.storable import storable

_KNOTS = 128  # A power of two, for the binary search.
_STRIDE = 8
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

    @classmethod
    def fit(cls, values: np.ndarray, observed: np.ndarray) -> "Marginals":
        columns = [_fit_column(v[seen]) for v, seen in zip(values.T, observed.T, strict=True)]
        return cls._make(np.array(field, np.float32) for field in zip(*columns, strict=True))

    def read(self, values: Float[Array, "n d"], observed: Array) -> CellMeasures:
        """Works in NumPy if it is given NumPy."""
        xp = values.__array_namespace__()
        below = self._knot_below(values)
        low, high = _at(self.knots, below), _at(self.knots, below + 1)
        way = xp.clip((values - low) / xp.maximum(high - low, 1e-12), 0, 1)
        rank = (1 - way) * _at(self.ranks, below) + way * _at(self.ranks, below + 1)
        rarity = xp.where(values == low, _at(self.rarities, below), self.unseen[None])
        return CellMeasures(values * self.gain[None], rank, xp.where(observed, rarity, 0))

    def snap(self, values: Float[Array, "n d"]) -> Float[Array, "n d"]:
        """The nearest knots: values that the columns really hold."""
        below = self._knot_below(values)
        low, high = _at(self.knots, below), _at(self.knots, below + 1)
        return values.__array_namespace__().where(values - low <= high - values, low, high)

    def _knot_below(self, values: Float[Array, "n d"]) -> Any:
        """Places in the flattened tables. The last knot is a spare, so there is always a next."""
        xp = values.__array_namespace__()
        first = xp.arange(values.shape[1], dtype=xp.int32)[None] * _KNOTS
        # Comparing with every eighth knot is cheaper than the four look-ups that it saves.
        passed = (self.knots[None, :, at] <= values for at in range(_STRIDE, _KNOTS, _STRIDE))
        place, step = first + _STRIDE * sum(beyond.astype(xp.int32) for beyond in passed), _STRIDE
        while step := step // 2:
            place = xp.where(_at(self.knots, place + step) <= values, place + step, place)
        return place


def _at(table: Any, places: Any) -> Any:
    return table.reshape(-1).take(places, mode="clip")


def _fit_column(values: np.ndarray) -> tuple[Any, ...]:
    distinct, counts = np.unique(values if values.size else [0.0], return_counts=True)
    ranks = ndtri((np.cumsum(counts) - counts / 2 + 0.5) / (counts.sum() + 1))
    # Among many float32 measurements a few coincide by chance, which makes none of them common.
    repeats = len(distinct) < _MOSTLY_DISTINCT * counts.sum()
    surprise = -np.log(counts) * repeats
    order = np.argsort(surprise, kind="stable")
    typical = surprise[order][np.searchsorted(np.cumsum(counts[order]), counts.sum() / 2)]
    spread = max(surprise.repeat(counts).std(), _LEAST_RARITY_SPREAD)

    kept = np.arange(len(distinct))
    if len(kept) >= _KNOTS:  # The commonest values, and others evenly spaced in normal score.
        common = order[: min(np.count_nonzero(surprise), _KNOTS // 2)]
        targets = np.linspace(ranks[0], ranks[-1], _KNOTS - 1 - len(common))
        kept = np.union1d(common, np.searchsorted(ranks, targets))
    # Other values are as rare as the average one that was left out, or as one seen once.
    others = np.delete(np.arange(len(distinct)), kept)
    unseen = surprise[others] @ counts[others] / counts[others].sum() if others.size else 0.0

    def padded(table: np.ndarray, filler: float) -> np.ndarray:
        return np.concatenate([table[kept], np.full(_KNOTS - len(kept), filler)])

    return (
        padded(distinct, 1e30),
        padded(ranks, ranks[-1]),
        (padded(surprise, unseen) - typical) / spread,
        (unseen - typical) / spread,
        1 / size if len(distinct) > 1 and (size := values.std()) > 1e-6 else 1.0,
    )

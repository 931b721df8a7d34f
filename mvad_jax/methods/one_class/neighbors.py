"""Neighbors: the distance to the nearest stored rows."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Key, Scalar

from mvad_jax.methods.one_class.interface import Row, Rows, Weights, exact_dot, root
from mvad_jax.methods.one_class.sampling import at_most
from mvad_jax.networks import noise
from mvad_jax.storable import storable

METRICS = ("euclidean", "manhattan")

_BLOCK_ROWS = 4096
_GROUP = 8
# Two compiled programs may round one row differently, so a match is exact up to this.
_MATCH_TOLERANCE = 1e-6
_FAR = 1e30


@storable
class NeighborsFit(NamedTuple):
    """For each draw, stored rows in equal blocks, and which places hold a row."""

    rows: Float[Array, "draws blocks size d"]
    filled: Bool[Array, "draws blocks size"]


@storable
@dataclasses.dataclass(frozen=True)
class NeighborDistance:
    """Scores a row by its mean distance to the nearest `neighbors` stored rows.

    The score is averaged over `draws` samples of `sample_size` rows; None stores every row. One
    exact match is skipped, so that a training row is not its own neighbour.
    """

    neighbors: int = 5
    sample_size: int | None = 4096
    draws: int = 1
    metric: str = "euclidean"

    def fit(self, key: Key[Array, ""], rows: Rows, weights: Weights) -> NeighborsFit:
        size = min(self.sample_size or len(rows), len(rows))
        blocks = -(-size // _BLOCK_ROWS)

        def store(key: Key[Array, ""]) -> NeighborsFit:
            sample, sample_weights = at_most(key, rows, weights, size)
            filled = jnp.pad(sample_weights > 0, (0, -size % blocks))
            sample = jnp.where(filled[:, None], jnp.pad(sample, ((0, -size % blocks), (0, 0))), 0)
            return NeighborsFit(
                sample.reshape(blocks, -1, rows.shape[1]), filled.reshape(blocks, -1)
            )

        return jax.vmap(store)(noise.split(key, self.draws if size < len(rows) else 1))

    def score(self, params: NeighborsFit, row: Row) -> Scalar:
        return jax.lax.map(lambda sample: self._mean_distance(sample, row), params).mean()

    def _mean_distance(self, sample: NeighborsFit, row: Row) -> Scalar:
        count = self.neighbors + 1

        def merge(nearest: Array, block: NeighborsFit) -> tuple[Array, None]:
            found = self._nearest_in_block(block, row, count)
            return _smallest(jnp.concatenate([nearest, found]), count)[0], None

        nearest = jax.lax.scan(merge, jnp.full(count, _FAR, row.dtype), sample)[0]
        matched = nearest[0] <= _MATCH_TOLERANCE * self._length(row)
        nearest = jnp.where(matched, nearest[1:], nearest[:-1])
        found = nearest < _FAR
        return jnp.where(found, nearest, 0).sum() / jnp.maximum(found.sum(), 1)

    def _nearest_in_block(self, block: NeighborsFit, row: Row, count: int) -> Array:
        if self.metric == "manhattan":
            return jnp.where(block.filled, self._length(block.rows - row[None]), _FAR)
        # A matrix product finds the candidates quickly; their distances are then taken exactly.
        rough = jnp.sum(block.rows**2, 1) - 2 * exact_dot(row, block.rows.T)
        rough, places = _smallest(jnp.where(block.filled, rough, _FAR), count)
        return jnp.where(rough < _FAR, self._length(block.rows[places] - row[None]), _FAR)

    def _length(self, vectors: Array) -> Array:
        if self.metric == "manhattan":
            return jnp.abs(vectors).sum(-1)
        return root(jnp.sum(vectors**2, -1))


def _smallest(values: Array, count: int) -> tuple[Array, Array]:
    """The `count` smallest values in rising order, or all if there are fewer, and their places."""
    if len(values) <= 2 * _GROUP * count:
        negated, places = jax.lax.top_k(-values, min(count, len(values)))
        return -negated, places
    # They lie in the groups with the smallest minima, and a minimum is far cheaper than a sort.
    groups = -(-len(values) // _GROUP)
    values = jnp.pad(values, (0, _GROUP * groups - len(values)), constant_values=_FAR)
    best = _smallest(functools.reduce(jnp.minimum, jnp.split(values, _GROUP)), count)[1]
    candidates = (best[None] + groups * jnp.arange(_GROUP)[:, None]).ravel()
    found, places = _smallest(values[candidates], count)
    return found, candidates[places]

"""Neighbors: the distance to the nearest stored rows."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.sparse.linalg import cg
from jaxtyping import Array, Bool, Float, Key, Scalar

from mvad_jax.methods.one_class.interface import Row, Rows, Weights
from mvad_jax.networks import noise
from mvad_jax.numerics.linear import exact_dot, root
from mvad_jax.numerics.nearest import FAR, smallest
from mvad_jax.numerics.sampling import at_most
from mvad_jax.storable import storable

METRICS = ("euclidean", "manhattan")

_BLOCK_ROWS = 4096
# Two compiled programs may round one row differently, so a match is exact up to this.
_MATCH_TOLERANCE = 1e-6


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
    exact match is skipped, so that a training row is not its own neighbour. With `to_blend`, the
    distance is to the closest weighted mean of the neighbours, so a row between them is ordinary.
    """

    neighbors: int = 5
    sample_size: int | None = 4096
    draws: int = 1
    metric: str = "euclidean"
    to_blend: bool = False
    blend_ridge: float = 0.3
    blend_steps: int = 5
    match_share: float = 0.02
    """A row within this share of the furthest neighbour's distance is the same row, rounded."""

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
        def distance(sample: NeighborsFit) -> Scalar:
            gaps, counted = self._nearest(sample, row)
            if self.to_blend:
                return _distance_to_blend(gaps, counted, self.blend_ridge, self.blend_steps)
            return jnp.where(counted, self._length(gaps), 0).sum() / jnp.maximum(counted.sum(), 1)

        return jax.lax.map(distance, params).mean()

    def _nearest(
        self, sample: NeighborsFit, row: Row
    ) -> tuple[Float[Array, "k d"], Bool[Array, " k"]]:
        """The way to each of the nearest rows and one more, and which of those count."""
        count, (_, size, width) = self.neighbors + 1, sample.rows.shape
        fixed = jax.lax.stop_gradient(row)
        rough, places = jax.lax.map(
            lambda block: smallest(self._rough(block, fixed), count), sample
        )
        places += size * jnp.arange(len(places))[:, None]
        rough, best = smallest(rough.ravel(), count)
        gaps = sample.rows.reshape(-1, width)[places.ravel()[best]] - row[None]
        found = rough < FAR
        lengths = jnp.where(found, self._length(gaps), FAR)
        rounding = self.match_share * jnp.where(found, lengths, 0).max()
        matched = lengths.min() <= jnp.maximum(_MATCH_TOLERANCE * self._length(row), rounding)
        spare = jnp.where(len(lengths) == count, lengths.argmax(), -1)
        return gaps, found & (jnp.arange(len(gaps)) != jnp.where(matched, lengths.argmin(), spare))

    def _rough(self, block: NeighborsFit, row: Row) -> Float[Array, " size"]:
        """Numbers in the order of the distances. A matrix product finds them quickly."""
        if self.metric == "manhattan":
            return jnp.where(block.filled, self._length(block.rows - row[None]), FAR)
        squares = jnp.where(block.filled, jnp.sum(block.rows**2, 1), FAR)
        return squares - 2 * exact_dot(row, block.rows.T)

    def _length(self, vectors: Array) -> Array:
        if self.metric == "manhattan":
            return jnp.abs(vectors).sum(-1)
        return root(jnp.sum(vectors**2, -1))


def _distance_to_blend(
    gaps: Float[Array, "k d"], counted: Bool[Array, " k"], ridge: float, steps: int
) -> Scalar:
    """The root of the least `|w @ gaps|^2 + ridge |w|^2` over weights that sum to one."""
    gaps, ones = jnp.where(counted[:, None], gaps, 0), counted.astype(gaps.dtype)
    gram = exact_dot(gaps, gaps.T)
    mean_square = jnp.trace(gram) / jnp.maximum(ones.sum(), 1) + 1e-12
    system = gram / mean_square + ridge * jnp.eye(len(gram), dtype=gram.dtype)
    # Conjugate gradients, since a batched LAPACK solve neither exports nor suits several threads.
    weights = cg(lambda w: (system * w[None]).sum(1), ones, maxiter=steps)[0]
    return root(mean_square / jnp.maximum(weights.sum(), 1e-6))

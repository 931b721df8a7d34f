"""GMM: a mixture of shrunk Gaussians, fitted by expectation maximisation."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Key, Scalar

from mvad_jax.methods.one_class.gaussian import GaussianFit, fit_gaussian
from mvad_jax.methods.one_class.interface import Row, Rows, Weights
from mvad_jax.networks import noise
from mvad_jax.numerics.linear import root
from mvad_jax.numerics.sampling import at_most, draw
from mvad_jax.storable import storable

# A component with less weight than this would memorise its rows, outliers above all.
_LEAST_ROWS = 5
_LEAST_SHARE = 0.02
_KMEANS_ITERATIONS = 10
_SETTLED = 1e-4


@storable
class MixtureFit(NamedTuple):
    """Stacked components and the log of each one's share."""

    components: GaussianFit
    log_shares: Float[Array, " k"]

    def log_joint(self, row: Row) -> Float[Array, " k"]:
        """Each component's share times its density, in logs and relative to the highest peak."""
        distances = jax.vmap(GaussianFit.squared_distance, (0, None))(self.components, row)
        peaks = self.log_shares - self.components.log_determinant / 2
        return jax.nn.log_softmax(peaks) - distances / 2


class _Iterate(NamedTuple):
    mixture: MixtureFit
    memberships: Float[Array, "k n"]
    moved: Array | float
    rounds: Array | int


@storable
@dataclasses.dataclass(frozen=True)
class MixtureDensity:
    """Scores a row by `sqrt(-2 log density + constant)`: with one component, as a GDE does."""

    components: int = 4
    shrinkage: float | None = None
    iterations: int = 20
    sample_size: int = 20_000

    def fit(self, key: Key[Array, ""], rows: Rows, weights: Weights) -> MixtureFit:
        rows, weights = at_most(noise.fold(key, 0), rows, weights, self.sample_size)
        least = jnp.maximum(_LEAST_ROWS, _LEAST_SHARE * weights.sum())

        def maximise(memberships: Float[Array, "k n"]) -> MixtureFit:
            shares = memberships * weights[None]
            masses = shares.sum(1)
            alive = masses >= jnp.minimum(least, masses.max())
            components = jax.vmap(lambda share: fit_gaussian(rows, share, self.shrinkage))(shares)
            log_masses = jnp.where(alive, jnp.log(masses + 1e-30), -1e30)
            return MixtureFit(components, jax.nn.log_softmax(log_masses))

        def improve(at: _Iterate) -> _Iterate:
            mixture = maximise(at.memberships)
            memberships = jax.nn.softmax(jax.vmap(mixture.log_joint, out_axes=1)(rows), 0)
            moved = jnp.abs(memberships - at.memberships).max()
            return _Iterate(mixture, memberships, moved, at.rounds + 1)

        def unsettled(at: _Iterate) -> Array | bool:
            return (at.moved > _SETTLED) & (at.rounds <= self.iterations)

        first = _kmeans(noise.fold(key, 1), rows, weights, self.components)
        blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(maximise, first))
        return jax.lax.while_loop(unsettled, improve, _Iterate(blank, first, 1.0, 0)).mixture

    def score(self, params: MixtureFit, row: Row) -> Scalar:
        return root(-2 * jax.nn.logsumexp(params.log_joint(row)))


def _kmeans(key: Key[Array, ""], rows: Rows, weights: Weights, count: int) -> Float[Array, "k n"]:
    """Hard memberships, from k-means++ starting points."""

    def distances(centre: Row) -> Weights:
        return jnp.sum((rows - centre[None]) ** 2, 1)

    def seed(nearest: Weights, key: Key[Array, ""]) -> tuple[Weights, Row]:
        centre = rows[draw(key, weights * (nearest + 1e-12), ())]
        return jnp.minimum(nearest, distances(centre)), centre

    def assign(centres: Float[Array, "k d"]) -> Float[Array, "k n"]:
        return jax.nn.one_hot(jax.vmap(distances)(centres).argmin(0), count, axis=0)

    def move(_: Array, centres: Float[Array, "k d"]) -> Float[Array, "k d"]:
        shares = assign(centres) * weights[None]
        return shares @ rows / (shares.sum(1, keepdims=True) + 1e-12)

    # Starting from a ceiling keeps far outliers from winning the draws.
    ceiling = jnp.full_like(weights, 4 * rows.shape[1])
    centres = jax.lax.scan(seed, ceiling, noise.split(key, count))[1]
    return assign(jax.lax.fori_loop(0, _KMEANS_ITERATIONS, move, centres))

"""GDE: one Gaussian with a shrunk covariance."""

import dataclasses
from typing import NamedTuple

import chex
import jax.numpy as jnp
from jax.scipy.sparse.linalg import cg
from jaxtyping import Array, Bool, Float, Key, Scalar

from mvad_jax.methods.one_class.interface import Row, Rows, Weights
from mvad_jax.numerics import lapack
from mvad_jax.numerics.linear import exact_dot, root
from mvad_jax.storable import storable

# Each column's variance borrows this share from the mean of all, so that none is zero.
_POOLING = 0.1
_LEAST_ESTIMATED_SHRINKAGE = 3e-3
_LEAST_VARIANCE = 1e-10
_COMPLETION_STEPS = 50


@storable
class GaussianFit(NamedTuple):
    """A Gaussian over `(row - mean) / scale`.

    With fewer rows than features, `factor` has one line per row and stands for the precision
    `(I - factor.T @ factor) / ridge`. Otherwise the precision is `factor.T @ factor`.
    """

    mean: Row
    scale: Row
    factor: Float[Array, "rank d"]
    ridge: Scalar
    log_determinant: Scalar

    def squared_distance(self, row: Row) -> Scalar:
        """The squared Mahalanobis distance from the mean."""
        chex.assert_equal_shape([row, self.mean])
        centred = (row - self.mean) / self.scale
        projected = jnp.sum(exact_dot(centred, self.factor.T) ** 2)
        return (jnp.sum(centred**2) - projected) / self.ridge if self._wide else projected

    def complete(self, row: Row, known: Bool[Array, " d"]) -> Row:
        """`row` with each cell that is not `known` set to its expected value, given the others."""

        def pull(centred: Row) -> Row:
            return jnp.where(known, 0, self._times_precision(centred))

        def system(guess: Row) -> Row:
            return jnp.where(known, guess, pull(jnp.where(known, 0, guess)))

        # Conjugate gradients need no matrix for each row, and no step where nothing is unknown.
        target = -pull(jnp.where(known, (row - self.mean) / self.scale, 0))
        guess = cg(system, target, tol=1e-6, maxiter=_COMPLETION_STEPS)[0]
        return jnp.where(known, row, self.mean + self.scale * guess)

    def each_from_the_rest(self, row: Row) -> Row:
        """Each cell's expected value, given all the other cells."""
        squares = jnp.sum(self.factor**2, 0)
        diagonal = (1 - squares) / self.ridge if self._wide else squares
        return row - self.scale * self._times_precision((row - self.mean) / self.scale) / diagonal

    @property
    def _wide(self) -> bool:
        return len(self.factor) < len(self.mean)

    def _times_precision(self, centred: Row) -> Row:
        back = exact_dot(exact_dot(centred, self.factor.T), self.factor)
        return (centred - back) / self.ridge if self._wide else back


def fit_gaussian(
    rows: Rows, weights: Weights, shrinkage: float | None = None, least_variance: Row | None = None
) -> GaussianFit:
    """The weighted Gaussian, its covariance moved `shrinkage` of the way towards a diagonal.

    None estimates the shrinkage by the oracle approximation of Chen et al. (2010). A column whose
    variance is below its `least_variance` gets the difference as independent noise.
    """
    chex.assert_shape(weights, rows.shape[:1])
    width = rows.shape[1]
    count = jnp.maximum(weights.sum(), 1e-30)
    mean = exact_dot(weights / count, rows)
    centred = (rows - mean[None]) * root(weights / count)[:, None]
    if least_variance is not None:
        lacking = jnp.maximum(least_variance - jnp.sum(centred**2, 0), 0)
        centred = jnp.vstack([centred, jnp.diag(root(lacking))])
    variance = jnp.sum(centred**2, 0)
    scale = jnp.sqrt((1 - _POOLING) * variance + _POOLING * variance.mean() + _LEAST_VARIANCE)
    centred /= scale[None]

    # Both products have the same non-zero eigenvalues, so the smaller one will do.
    wide = len(centred) < width
    product = exact_dot(centred, centred.T) if wide else exact_dot(centred.T, centred)
    level = jnp.maximum(jnp.trace(product) / width, 1e-2)
    share = _oracle_shrinkage(product, level, count, width) if shrinkage is None else shrinkage
    # Below this, float32 cannot factorise a singular covariance.
    ridge = jnp.maximum(share * level, 1e-6 * jnp.linalg.norm(product) + 1e-6)
    identity = jnp.eye(len(product), dtype=rows.dtype)
    lower = lapack.cholesky((1 - share) * product + ridge * identity)
    factor = lapack.solve_lower(lower, root(1 - share) * centred if wide else identity)
    log_determinant = 2 * jnp.log(jnp.diag(lower)).sum() + 2 * jnp.log(scale).sum()
    log_determinant += (width - len(product)) * jnp.log(ridge)
    return GaussianFit(mean, scale, factor, ridge, log_determinant)


def _oracle_shrinkage(product: Array, level: Scalar, count: Scalar, width: int) -> Scalar:
    mean_square = jnp.sum(product**2) / width**2
    excess = jnp.maximum(mean_square - level**2 / width, 1e-12)
    share = (mean_square + level**2) / ((count + 1) * excess)
    return jnp.clip(share, _LEAST_ESTIMATED_SHRINKAGE, 1)


@storable
@dataclasses.dataclass(frozen=True)
class GaussianDensity:
    """Scores a row by its Mahalanobis distance, which ranks rows as the density does."""

    shrinkage: float | None = None

    def fit(self, key: Key[Array, ""], rows: Rows, weights: Weights) -> GaussianFit:
        return fit_gaussian(rows, weights, self.shrinkage)

    def score(self, params: GaussianFit, row: Row) -> Scalar:
        return root(params.squared_distance(row))

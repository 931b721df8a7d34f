"""A second look at dropped rows, before a Gaussian is fitted without them.

Dropping all rows of a rare but normal kind leaves some directions with next to no variance, and
any row of that kind then outscores the anomalies. Such rows give themselves away: refinement
multiplies their distance, where that of a scattered anomaly was large to begin with.
"""

import functools

import numpy as np
from jaxtyping import Array, Bool, Key

from mvad_jax.compiling import bounded_jit
from mvad_jax.methods.one_class import GaussianDensity, fit_classifier
from mvad_jax.methods.one_class.gaussian import GaussianFit, fit_gaussian
from mvad_jax.numerics.blocks import map_rows
from mvad_jax.numerics.sampling import Rows, Weights

_MOST_GROWTH = 5.0
_LEAST_SHARE = 0.1  # Fewer such rows may well be a cluster of anomalies.
_WEIGHT = 0.005
_LEAST_VARIANCE_SHARE = 0.1


def fit_with_reprieve(
    classifier: GaussianDensity, key: Key[Array, ""], rows: Rows | np.ndarray, kept: np.ndarray
) -> GaussianFit:
    """The Gaussian of the kept rows, widened if many others are far only for being dropped."""
    refined = fit_classifier(classifier, key, rows, kept.astype(np.float32))
    # With fewer rows than features, any row that a Gaussian has not seen is far from it.
    if np.mean(~kept) <= _LEAST_SHARE or kept.sum() <= rows.shape[1]:
        return refined
    plain = fit_classifier(classifier, key, rows, np.ones(len(rows), np.float32))
    grown = np.asarray(_grown(plain, refined, rows)) & ~kept
    if grown.mean() <= _LEAST_SHARE:
        return refined
    return _widened(classifier, rows, (kept + _WEIGHT * grown).astype(np.float32))


@bounded_jit
def _grown(plain: GaussianFit, refined: GaussianFit, rows: Rows) -> Bool[Array, " n"]:
    def grown(row: Array) -> Array:
        return refined.squared_distance(row) > _MOST_GROWTH**2 * plain.squared_distance(row)

    return map_rows(grown, rows)


@functools.partial(bounded_jit, static_argnums=0)
def _widened(classifier: GaussianDensity, rows: Rows, weights: Weights) -> GaussianFit:
    return fit_gaussian(rows, weights, classifier.shrinkage, _LEAST_VARIANCE_SHARE * rows.var(0))

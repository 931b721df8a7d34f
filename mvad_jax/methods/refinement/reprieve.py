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
from mvad_jax.methods.one_class.gaussian import GaussianFit
from mvad_jax.numerics.blocks import map_rows
from mvad_jax.numerics.sampling import Rows

_MOST_GROWTH = 5.0
_LEAST_SHARE = 0.1  # Fewer such rows may well be a cluster of anomalies.


def reprieved(
    classifier: GaussianDensity, key: Key[Array, ""], rows: Rows, kept: np.ndarray, weight: float
) -> np.ndarray:
    """1 for a kept row, `weight` for one of many that only dropping made far, or else 0."""
    plain, refined = (
        fit_classifier(classifier, key, rows, chosen.astype(np.float32))
        for chosen in (np.ones_like(kept), kept)
    )
    grown = np.asarray(_grown(classifier, plain, refined, rows)) & ~kept
    grown &= grown.mean() > _LEAST_SHARE
    return np.where(kept, 1, weight * grown).astype(np.float32)


@functools.partial(bounded_jit, static_argnums=0)
def _grown(
    classifier: GaussianDensity, plain: GaussianFit, refined: GaussianFit, rows: Rows
) -> Bool[Array, " n"]:
    def grown(row: Array) -> Array:
        return classifier.score(refined, row) > _MOST_GROWTH * classifier.score(plain, row)

    return map_rows(grown, rows)

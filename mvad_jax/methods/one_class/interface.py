"""What a one-class classifier is, and the compiled way to fit one."""

import functools
from typing import Protocol, runtime_checkable

from jaxtyping import Array, Float, Key, PyTree, Scalar

from mvad_jax.compiling import bounded_jit
from mvad_jax.numerics.sampling import Rows, Weights

Row = Float[Array, " d"]


@runtime_checkable
class OneClass(Protocol):
    """Two pure functions with fixed shapes. An instance holds settings only, and is hashable."""

    def fit(self, key: Key[Array, ""], rows: Rows, weights: Weights) -> PyTree:
        """The arrays that describe `rows`. Weights lie in [0, 1]; a row of weight 0 is ignored."""

    def score(self, params: PyTree, row: Row) -> Scalar:
        """How anomalous one row is; higher is more so."""


@functools.partial(bounded_jit, static_argnums=0)
def fit_classifier(
    classifier: OneClass, key: Key[Array, ""], rows: Rows, weights: Weights
) -> PyTree:
    """`classifier.fit`, compiled once for each classifier and shape."""
    return classifier.fit(key, rows, weights)

"""What a one-class classifier is, and the compiled ways to call one."""

import functools
from collections.abc import Callable
from typing import Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Key, PyTree, Scalar

from mvad_jax.compiling import bounded_jit

Rows = Float[Array, "n d"]
Row = Float[Array, " d"]
Weights = Float[Array, " n"]

_BLOCK_ROWS = 1024

# Accelerators round float32 products by default, which covariances and distances cannot afford.
exact_dot = functools.partial(jnp.matmul, precision="highest")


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


@functools.partial(bounded_jit, static_argnums=0)
def score_rows(classifier: OneClass, params: PyTree, rows: Rows) -> Float[Array, " n"]:
    """Every row's score, in bounded memory."""
    return map_rows(functools.partial(classifier.score, params), rows)


def map_rows(function: Callable[[Array], Array], rows: Array, block: int = _BLOCK_ROWS) -> Array:
    """`vmap(function)(rows)`, one block of rows at a time.

    The last block overlaps the one before it, so that only one shape is compiled.
    """
    count, mapped = rows.shape[0], jax.jit(jax.vmap(function))  # noqa: TID251  Traced once.
    if jax.export.is_symbolic_dim(count) or count <= block:
        return mapped(rows)

    def fill(index: Array, results: Array) -> Array:
        start = jnp.minimum(index * block, count - block)
        result = mapped(jax.lax.dynamic_slice_in_dim(rows, start, block))
        return jax.lax.dynamic_update_slice_in_dim(results, result, start, 0)

    spec = mapped.eval_shape(rows[:block])
    results = jnp.zeros((count, *spec.shape[1:]), spec.dtype)
    return jax.lax.fori_loop(0, -(-count // block), fill, results)


def root(square: Array | float) -> Array:
    """A square root whose gradient at zero is zero, not infinite."""
    return jnp.sqrt(jnp.maximum(square, 1e-30))

"""Products, roots, whitening and least squares."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from mvad_jax.numerics import lapack

# Accelerators round float32 products by default, which covariances and distances cannot afford.
exact_dot = functools.partial(jnp.matmul, precision="highest")


def root(square: Array | float) -> Array:
    """A square root whose gradient at zero is zero, not infinite."""
    return jnp.sqrt(jnp.maximum(square, 1e-30))


def whitening(moments: Any, ridge: float) -> Any:
    """The map under which rows with these second `moments`, plus a ridge, are round."""
    values, vectors = (np.linalg if isinstance(moments, np.ndarray) else lapack).eigh(moments)
    return vectors / (values.clip(0) + ridge)[None] ** 0.5


def ridge_regression(x: np.ndarray, y: np.ndarray, ridge: float) -> np.ndarray:
    """The `w` that minimises `|x @ w - y|^2 + ridge |w|^2`."""
    return np.linalg.solve(x.T @ x + ridge * np.eye(x.shape[1], dtype=x.dtype), x.T @ y)

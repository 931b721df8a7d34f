"""Comparing a decoder's output with the cells that it should restore."""

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from mvad_jax.methods.base import Cells

_SAMPLE_ROWS = 2000


def residuals(expected: Float[Array, "n ..."], cells: Cells) -> Float[Array, "n ..."]:
    """Each cell less its expected value, and zero where it is missing."""
    return jnp.where(cells.observed, cells.values - expected, 0)


def squared_error(expected: Float[Array, "n ..."], cells: Cells) -> Float[Array, " n"]:
    """Each row's sum over its observed cells."""
    return _row_sums(jnp.square(residuals(expected, cells)))


def cross_entropy(logits: Float[Array, "n ..."], cells: Cells) -> Float[Array, " n"]:
    """Each row's Bernoulli loss over its observed cells, read as probabilities."""
    losses = optax.sigmoid_binary_cross_entropy(logits, jnp.clip(cells.values, 0, 1))
    return _row_sums(jnp.where(cells.observed, losses, 0))


def average_output(values: np.ndarray, logits: bool) -> np.ndarray:
    """The output that restores the average row. A decoder that starts there saves many steps."""
    mean = sample(values).mean(0, keepdims=True)
    if not logits:
        return mean
    # A saturated sigmoid would learn nothing from the few images that light a dark pixel.
    mean = mean.clip(0.02, 0.98)
    return np.log(mean / (1 - mean))


def total_variance(values: np.ndarray) -> float:
    """The squared error of restoring every row as the average one."""
    return float(sample(values).var(0).sum())


def sample(values: np.ndarray) -> np.ndarray:
    """Enough evenly spaced rows for a rough statistic."""
    return values[:: len(values) // _SAMPLE_ROWS + 1]


def _row_sums(cells: Float[Array, "n ..."]) -> Float[Array, " n"]:
    return cells.reshape(len(cells), -1).sum(1)

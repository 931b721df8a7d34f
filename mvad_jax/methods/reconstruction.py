"""Comparing a decoder's output with the cells that it should restore."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mvad_jax.methods.template import Cells
from mvad_jax.numerics.sampling import evenly_spaced


def flattened(examples: Any) -> Any:
    """Each example as one row. Their number may be symbolic, which `len` does not allow."""
    return examples.reshape(examples.shape[0], -1)


def residuals(expected: Float[Array, "n ..."], cells: Cells) -> Float[Array, "n ..."]:
    """Each cell less its expected value, and zero where it is missing."""
    return jnp.where(cells.observed, cells.values - expected, 0)


def squared_error(expected: Float[Array, "n ..."], cells: Cells) -> Float[Array, " n"]:
    """Each row's sum over its observed cells."""
    return flattened(jnp.square(residuals(expected, cells))).sum(1)


def cross_entropy(logits: Float[Array, "n ..."], cells: Cells) -> Float[Array, " n"]:
    """Each row's Bernoulli loss over its observed cells, read as probabilities."""
    logits, values, observed = map(flattened, (logits, *cells))
    losses = _softplus(logits) - logits * jnp.clip(values, 0, 1)
    return jnp.where(observed, losses, 0).sum(1)


def average_output(values: np.ndarray, logits: bool) -> np.ndarray:
    """The output that restores the average row. A decoder that starts there saves many steps."""
    mean = evenly_spaced(values).mean(0, keepdims=True)
    if not logits:
        return mean
    # A saturated sigmoid would learn nothing from the few images that light a dark pixel.
    mean = mean.clip(0.02, 0.98)
    return np.log(mean / (1 - mean))


def total_variance(values: np.ndarray) -> float:
    """The squared error of restoring every row as the average one."""
    return float(evenly_spaced(values).var(0).sum())


@jax.custom_jvp
def _softplus(x: Array) -> Array:
    """`jax.nn.softplus` to within 1e-7, at one exponential for value and slope together."""
    return jnp.maximum(x, 0) + jnp.log(1 + jnp.exp(-jnp.abs(x)))


@_softplus.defjvp
def _softplus_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (tangent,) = primals, tangents
    small = jnp.exp(-jnp.abs(x))  # The compiler shares this with the value.
    return _softplus(x), tangent * (jnp.where(x > 0, 1, small) / (1 + small))

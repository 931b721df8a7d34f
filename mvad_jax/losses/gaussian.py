"""Terms for Gaussian latent codes."""

import chex
import jax.numpy as jnp
from jaxtyping import Array, Float

from mvad_jax.losses.precision import widened


def gaussian_kl(mean: Float[Array, " d"], log_variance: Float[Array, " d"]) -> Float[Array, " d"]:
    """KL divergence of each dimension from the standard normal.

    >>> gaussian_kl(jnp.array([0.0, 2.0]), jnp.zeros(2)).tolist()
    [0.0, 2.0]
    """
    chex.assert_equal_shape([mean, log_variance])
    mean, log_variance = widened(mean), widened(log_variance)
    return (mean**2 + jnp.expm1(log_variance) - log_variance) / 2

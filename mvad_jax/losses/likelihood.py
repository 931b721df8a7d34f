"""Likelihoods of one cell, and a loss on them that a wrong cell cannot steer."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, ScalarLike

from mvad_jax.losses.precision import widened


def logistic_interval(low: Float[Array, "..."], high: Float[Array, "..."]) -> Float[Array, "..."]:
    """The standard logistic law's mass between two points. It stays exact far out in the tails.

    >>> round(float(logistic_interval(jnp.array(0.0), jnp.log(3.0))), 5)
    0.25
    """
    chex.assert_equal_shape([low, high])
    low, high = widened(low), widened(high)
    width = jnp.where(high - low >= 0, high - low, 0)  # Also 0 between equal infinities.
    return jax.nn.sigmoid(high) * jax.nn.sigmoid(-low) * -jnp.expm1(-width)


def contaminated_likelihood(ratio: Float[Array, "..."], share: ScalarLike) -> Float[Array, "..."]:
    """Minus the log likelihood of a cell that, with probability `share`, is another row's.

    `ratio` is the cell's probability given its row, over its probability in its column. The loss
    is bounded, and a cell's pull on the gradient is the chance that it is not wrong.

    >>> round(float(contaminated_likelihood(jnp.array(0.0), share=0.01)), 3)
    4.605
    """
    ratio, share = widened(ratio), widened(share)
    return -jnp.log((1 - share) * ratio + share)

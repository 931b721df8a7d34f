"""Reconstruction of features that were cut into bins."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Key, Scalar, ScalarLike

from mvad_jax.losses.precision import widened


def bin_cross_entropy(logits: Float[Array, "d k"], bins: Int[Array, " d"]) -> Float[Array, " d"]:
    """Minus the log-probability that each feature's `k` logits give to its bin.

    A bin that does not exist gives NaN. A logit of minus infinity rules its bin out.

    >>> round(float(jnp.exp(bin_cross_entropy(jnp.zeros((1, 4)), jnp.array([2]))[0])), 4)
    4.0
    """
    chex.assert_rank([logits, bins], [2, 1])
    chex.assert_equal_shape_prefix([logits, bins], 1)
    # Reducing over the leading axis vectorises along the features.
    logits = jnp.transpose(widened(logits))
    logits -= jax.lax.stop_gradient(jnp.max(logits, axis=0, keepdims=True))
    chosen = jnp.arange(len(logits))[:, None] == bins[None, :]
    losses = jnp.log(jnp.exp(logits).sum(0)) - jnp.where(chosen, logits, 0.0).sum(0)
    return jnp.where(chosen.any(0), losses, jnp.nan)


def gumbel_reconstruction(
    key: Key[Array, ""] | None,
    logits: Float[Array, "d k"],
    bins: Int[Array, " d"],
    temperature: ScalarLike,
) -> Scalar:
    """Cross-entropy of one example's bins under a Gumbel-softmax sample, summed over features.

    Without a key the noise is off, as it is for scoring.

    >>> logits = jnp.log(jnp.array([[0.5, 0.5], [0.75, 0.25]]))
    >>> round(float(jnp.exp(gumbel_reconstruction(None, logits, jnp.array([0, 1]), 1.0))), 4)
    8.0
    """
    noise = 0.0 if key is None else jax.random.gumbel(key, jnp.shape(logits))
    ruled_out = jnp.isneginf(logits)  # They would make the slope by the temperature NaN.
    tempered = (jnp.where(ruled_out, 0.0, widened(logits)) + noise) / widened(temperature)
    return jnp.sum(bin_cross_entropy(jnp.where(ruled_out, -jnp.inf, tempered), bins))

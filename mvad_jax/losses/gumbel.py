"""Reconstruction of features that were cut into bins."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Key, Scalar, ScalarLike


def bin_cross_entropy(logits: Float[Array, "d k"], bins: Int[Array, " d"]) -> Float[Array, " d"]:
    """Minus the log-probability that each feature's `k` logits give to its bin.

    >>> round(float(jnp.exp(bin_cross_entropy(jnp.zeros((1, 4)), jnp.array([2]))[0])), 4)
    4.0
    """
    chex.assert_rank([logits, bins], [2, 1])
    chex.assert_equal_shape_prefix([logits, bins], 1)
    # Reducing over the leading axis vectorises along the features.
    logits = jnp.transpose(logits)
    chosen = jnp.arange(len(logits))[:, None] == bins[None, :]
    return jax.nn.logsumexp(logits, axis=0) - jnp.sum(jnp.where(chosen, logits, 0.0), axis=0)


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
    return jnp.sum(bin_cross_entropy((logits + noise) / temperature, bins))

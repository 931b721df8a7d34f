"""How far the dimensions of a latent code are from independent."""

import math

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Scalar, ScalarLike

from mvad_jax.losses.precision import widened


def total_correlation(
    z: Float[Array, "n d"],
    mean: Float[Array, "n d"],
    log_variance: Float[Array, "n d"],
    dataset_size: ScalarLike,
    groups: Int[Array, " n"] | None = None,
) -> Scalar:
    """Estimate KL(q(z) || prod_j q(z_j)), in nats, from one batch of a larger data set.

    `z[i]` is a draw from row i's posterior, the Gaussian `mean[i]`, `log_variance[i]`. The
    estimator is the stratified one of Chen et al. (2018): in q(z) a row's own posterior weighs
    `1 / dataset_size`, and the batch's other rows share the rest. With `groups`, rows are paired
    only within a group, which gives the conditional total correlation TC(z | group).

    >>> same = jnp.zeros((4, 2))
    >>> round(abs(float(total_correlation(same, same, same, dataset_size=100))), 5)
    0.0
    """
    chex.assert_rank(z, 2)
    chex.assert_equal_shape([z, mean, log_variance])
    z, mean, log_variance = map(widened, (z, mean, log_variance))
    groups = jnp.zeros(len(z), int) if groups is None else groups
    chex.assert_shape(groups, (len(z),))

    # Axes: dimension, posterior, draw. A CPU reduces fastest with the long axis last.
    gaps = z.T[:, None, :] - mean.T[:, :, None]
    spread = log_variance.T[:, :, None]
    log_densities = -(jnp.square(gaps * jnp.exp(-spread / 2)) + spread + math.log(2 * math.pi)) / 2
    log_weights = _log_weights(groups, dataset_size)
    joint = jax.nn.logsumexp(log_densities.sum(0) + log_weights, axis=0)
    marginals = jax.nn.logsumexp(log_densities + log_weights[None], axis=1)
    return jnp.mean(joint - marginals.sum(0))


def _log_weights(groups: Int[Array, " n"], dataset_size: ScalarLike) -> Float[Array, "n n"]:
    """The weight of each posterior (rows) in the density of each draw (columns)."""
    paired = groups[:, None] == groups[None, :]
    in_batch = paired.sum(0, keepdims=True)
    in_dataset = in_batch * jnp.maximum(widened(1.0 * dataset_size) / len(groups), 1)
    own = jnp.where(in_batch > 1, 1 / in_dataset, 1)
    other = jnp.where(in_batch > 1, (1 - own) / jnp.maximum(in_batch - 1, 1), 1)
    log_weights = jnp.where(jnp.eye(len(groups), dtype=bool), jnp.log(own), jnp.log(other))
    return jnp.where(paired, log_weights, -jnp.inf)

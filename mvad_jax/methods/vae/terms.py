"""The terms that the family's members add to the reconstruction loss.

Each is a function `(params, codes, hyper) -> (penalty, diagnostics)` of one batch.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, Key, PyTree, Scalar

from mvad_jax.losses import gaussian_kl, total_correlation
from mvad_jax.networks import MLP, noise
from mvad_jax.training import Diagnostics, Hyper

CRITIC = MLP((128, 128, 1), nn.leaky_relu)

# A relevance must cross from 0 to 1 within a run in which Adam moves a weight by about one.
_RELEVANCE_GAIN = 10.0
_MANY_CONDITIONS = 4


class Codes(NamedTuple):
    """A batch's posteriors, and one draw from each."""

    z: Float[Array, "n code"]
    mean: Float[Array, "n code"]
    log_variance: Float[Array, "n code"]
    condition: Int[Array, " n"]
    conditions: int


Term = Callable[[PyTree, Codes, Hyper], tuple[Scalar, Diagnostics]]


def weighted_kl(params: PyTree, codes: Codes, hyper: Hyper) -> tuple[Scalar, Diagnostics]:
    """beta KL."""
    kl = _kl_by_dimension(codes).sum()
    return _warmed(hyper["beta"], hyper) * kl, {"kl": kl}


def estimated_correlation(params: PyTree, codes: Codes, hyper: Hyper) -> tuple[Scalar, Diagnostics]:
    """gamma TC(z | condition), from the batch's own posteriors."""
    # Only rows of one condition are paired, so sorting them into blocks skips most wasted pairs.
    blocks = math.gcd(len(codes.z), 4) if codes.conditions >= _MANY_CONDITIONS else 1
    rows = codes.condition.argsort().reshape(blocks, -1)
    z, mean, log_variance, groups = (part[rows] for part in codes[:4])
    in_blocks = jax.vmap(total_correlation, (0, 0, 0, None, 0))
    tc = in_blocks(z, mean, log_variance, hyper["rows"] / blocks, groups).mean()
    return hyper["gamma"] * tc, {"total_correlation": tc}


def judged_correlation(params: PyTree, codes: Codes, hyper: Hyper) -> tuple[Scalar, Diagnostics]:
    """gamma TC(z), as the critic's log odds that a code's dimensions belong together."""
    tc = _critic(params, codes.z).mean()
    return hyper["gamma"] * tc, {"total_correlation": tc}


def relevance_kl(params: PyTree, codes: Codes, hyper: Hyper) -> tuple[Scalar, Diagnostics]:
    """KL that is cheap in relevant dimensions, and a price for relevance and for indecision."""
    logits = _RELEVANCE_GAIN * params["model"]["relevance"]
    relevant, kl = relevance(params), _kl_by_dimension(codes)
    weights = hyper["spare_beta"] + (hyper["beta"] - hyper["spare_beta"]) * relevant
    entropy = optax.sigmoid_binary_cross_entropy(logits, relevant).sum()
    # At full weight from the start, the entropy would fix each relevance by its first gradient.
    entropy_weight = hyper["entropy_weight"] * hyper["progress"] ** 4
    prices = hyper["relevance_cost"] * relevant.sum() + entropy_weight * entropy
    penalty = _warmed(weights @ kl, hyper) + prices
    return penalty, {"kl": kl.sum(), "relevant_dimensions": relevant.sum()}


def relevance(params: PyTree) -> Float[Array, " code"]:
    """Each dimension's relevance, between 0 and 1."""
    return jax.nn.sigmoid(_RELEVANCE_GAIN * params["model"]["relevance"])


def critic_loss(params: PyTree, key: Key[Array, ""], z: Float[Array, "n code"]) -> Scalar:
    """Telling codes from the same codes with each dimension shuffled over the batch."""
    shuffled = jnp.take_along_axis(z, noise.uniform(key, z.shape).argsort(0), axis=0)
    mistakes = jax.nn.softplus(-_critic(params, z)) + jax.nn.softplus(_critic(params, shuffled))
    return mistakes.mean() / 2


def _warmed(weight: Scalar, hyper: Hyper) -> Scalar:
    """At full weight from the start, a heavy KL shuts the code before the decoder can use it."""
    if "warm_up" not in hyper:
        return weight
    return weight * hyper["progress"] / jnp.maximum(hyper["progress"], hyper["warm_up"])


def _critic(params: PyTree, z: Float[Array, "n code"]) -> Float[Array, " n"]:
    if "relevance" in params["model"]:
        z = z * relevance(params)[None]
    return jnp.asarray(CRITIC.apply(params["critic"], z))[:, 0]


def _kl_by_dimension(codes: Codes) -> Float[Array, " code"]:
    return jax.vmap(gaussian_kl)(codes.mean, codes.log_variance).mean(0)

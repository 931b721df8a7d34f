"""Ways to reduce a batch's per-row losses to one number.

Each takes optional non-negative `weights`. Only their ratios matter, and a row of weight zero has
no effect whatever its loss. The slope by that weight is still the true one, if the loss is finite.
"""

import math
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Scalar, ScalarLike

from mvad_jax.losses.precision import widened

Losses = Float[ArrayLike, " n"]

LOSS_FLOOR = 1e-12
# Taylor coefficients of (exp(u) - 1 - u) / u**2, highest power first; float32-exact for |u| <= 1.
_EXP_REMAINDER = [1 / math.factorial(power) for power in range(11, 1, -1)]


def erm(losses: Losses, weights: Losses | None = None) -> Scalar:
    """The mean loss.

    >>> float(erm(jnp.array([1.0, 4.0])))
    2.5
    """
    losses, shares = _with_shares(losses, weights)
    return jnp.sum(shares * losses)


def log_derm(losses: Losses, t: ScalarLike = 1.0, weights: Losses | None = None) -> Scalar:
    """The logarithm of `derm`: the same minimum and weight ratios, and it cannot overflow."""
    losses, shares = _with_shares(losses, weights, least=0)
    return jnp.sum(shares * jnp.log(losses + LOSS_FLOOR)) * t


def derm(losses: Losses, t: ScalarLike = 1.0, weights: Losses | None = None) -> Scalar:
    """The geometric mean of non-negative losses, to the power `t`.

    A row pulls on the gradient in inverse proportion to its loss, so outliers are not learnt.

    >>> round(float(derm(jnp.array([1.0, 4.0]), t=1.0)), 5)
    2.0
    """
    return jnp.exp(log_derm(losses, t, weights))


def term(losses: Losses, t: ScalarLike, weights: Losses | None = None) -> Scalar:
    """The tilted mean `log(mean(exp(t * losses))) / t`; negative `t` discounts outliers.

    It then gives an infinite loss no weight at all.

    >>> float(term(jnp.array([1.0, 4.0]), t=0.0))
    2.5
    """
    (losses, shares), t = _with_shares(losses, weights), widened(t)
    if weights is None:
        return _tilted_mean(losses, shares, t)
    _, counted = _with_shares(losses, jnp.where(shares > 0, shares, 0))
    value = _tilted_mean(losses, counted, t)
    # This adds zero, and the slope by each weight of zero.
    pulls = jax.lax.stop_gradient(jnp.nan_to_num(_pulls(losses - value, t)))
    return value + jnp.sum(jnp.where(shares > 0, 0, shares) * pulls)


def gradient_weights(
    aggregate: Callable[..., Scalar], losses: Losses, **settings: Any
) -> Float[Array, " n"]:
    """How much each row's gradient counts: the derivative of the aggregate by that row's loss.

    >>> gradient_weights(derm, jnp.array([1.0, 4.0]), t=1.0).round(5).tolist()
    [1.0, 0.25]
    """
    return jax.grad(lambda losses: aggregate(losses, **settings))(widened(losses))


def _with_shares(
    losses: Losses, weights: Losses | None, least: float = -math.inf
) -> tuple[Array, Array]:
    """Losses that a weight of zero cancels, and weights that sum to one (or zero, if all are)."""
    losses = widened(losses)
    chex.assert_rank(losses, 1)
    if weights is None:
        return losses, jnp.full_like(losses, 1 / max(len(losses), 1))
    weights = widened(weights)
    chex.assert_equal_shape([losses, weights])
    usable = (weights > 0) | (jnp.isfinite(losses) & (losses >= least))
    total = jnp.sum(weights)
    return jnp.where(usable, losses, 0.0), weights / jnp.where(total > 0, total, 1.0)


def _tilted_mean(losses: Array, shares: Array, t: Array) -> Scalar:
    infinite, discounted = (shares > 0) & jnp.isinf(losses), t * losses < 0
    counted = (shares > 0) & ~infinite
    finite = jnp.where(counted, losses, 0.0)
    mean = jnp.sum(shares * finite)
    deviations = jnp.where(counted, finite - mean, 0.0)
    gentle = jnp.all((jnp.abs(t * deviations) <= 1) & ~infinite)
    # Each form sees harmless values where the other is chosen, or its NaN would reach the gradient.
    value = jnp.where(
        gentle,
        mean + _gentle_tilt(jnp.where(gentle, deviations, 0.0), shares, t),
        _steep_tilt(finite, counted, shares, jnp.where(gentle | (t == 0), 1.0, t)),
    )
    ruling = infinite & ~(discounted & jnp.any(counted))
    return value + jnp.sum(jnp.where(ruling, losses, 0.0))


def _gentle_tilt(deviations: Array, shares: Array, t: Array) -> Scalar:
    """TERM less the mean, with the division by `t` done on paper."""
    tilts = t * deviations
    rise = jnp.sum(shares * deviations * tilts * jnp.polyval(jnp.array(_EXP_REMAINDER), tilts))
    tiny = t * rise < 1e-4
    growth = jnp.where(tiny, 1.0, t * rise)
    return rise * jnp.where(tiny, 1 - t * rise / 2, jnp.log1p(growth) / growth)


def _steep_tilt(losses: Array, counted: Array, shares: Array, t: Array) -> Scalar:
    """TERM measured from the loss that dominates it, so that no exponent is positive."""
    sign, lowest = jnp.sign(t), jnp.finfo(losses.dtype).min
    leader = jax.lax.stop_gradient(sign * jnp.max(sign * losses, where=counted, initial=lowest))
    gaps = jnp.where(counted, losses - leader, 0.0)
    total = jnp.sum(jnp.where(counted, shares * jnp.exp(t * gaps), 0.0))
    return leader + jnp.log(jnp.where(total == 0, 1.0, total)) / t


def _pulls(deviations: Array, t: Array) -> Array:
    """TERM's slope by the share of a row whose loss lies so far from it."""
    return jnp.where(t == 0, deviations, jnp.expm1(t * deviations) / jnp.where(t == 0, 1.0, t))

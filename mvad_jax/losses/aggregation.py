"""Ways to reduce a batch's per-row losses to one number.

Each takes optional non-negative `weights`. Only their ratios matter, and a row of weight zero has
no effect whatever its loss.
"""

import math
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Scalar, ScalarLike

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
    losses, shares = _with_shares(losses, weights)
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

    >>> float(term(jnp.array([1.0, 4.0]), t=0.0))
    2.5
    """
    losses, shares = _with_shares(losses, weights)
    mean = jnp.sum(shares * losses)
    losses = jnp.where(shares > 0, losses, jax.lax.stop_gradient(mean))
    gentle = jnp.max(jnp.abs(t * (losses - mean))) <= 1
    # Each form sees a harmless t where the other is chosen, or its NaN would reach the gradient.
    return jnp.where(
        gentle,
        mean + _gentle_tilt(losses - mean, shares, jnp.where(gentle, t, 0.0)),
        _steep_tilt(losses, shares, jnp.where(gentle, 1.0, t)),
    )


def gradient_weights(
    aggregate: Callable[..., Scalar], losses: Losses, **settings: Any
) -> Float[Array, " n"]:
    """How much each row's gradient counts: the derivative of the aggregate by that row's loss.

    >>> gradient_weights(derm, jnp.array([1.0, 4.0]), t=1.0).round(5).tolist()
    [1.0, 0.25]
    """
    return jax.grad(lambda losses: aggregate(losses, **settings))(_as_floats(losses))


def _as_floats(values: ArrayLike) -> Array:
    values = jnp.asarray(values)
    return values.astype(jnp.promote_types(values.dtype, jnp.float32))


def _with_shares(losses: Losses, weights: Losses | None) -> tuple[Array, Array]:
    """The losses that count, and weights that sum to one (or to zero, if all are zero)."""
    losses = _as_floats(losses)
    chex.assert_rank(losses, 1)
    if weights is None:
        return losses, jnp.full_like(losses, 1 / len(losses))
    weights = _as_floats(weights)
    chex.assert_equal_shape([losses, weights])
    total = jnp.sum(weights)
    return jnp.where(weights > 0, losses, 0.0), weights / jnp.where(total > 0, total, 1.0)


def _gentle_tilt(deviations: Array, shares: Array, t: Array) -> Scalar:
    """TERM less the mean, with the division by `t` done on paper."""
    tilts = t * deviations
    rise = jnp.sum(shares * deviations * tilts * jnp.polyval(jnp.array(_EXP_REMAINDER), tilts))
    tiny = t * rise < 1e-4
    growth = jnp.where(tiny, 1.0, t * rise)
    return rise * jnp.where(tiny, 1 - t * rise / 2, jnp.log1p(growth) / growth)


def _steep_tilt(losses: Array, shares: Array, t: Array) -> Scalar:
    """TERM measured from the loss that dominates it, so that no exponent is positive."""
    leader = jax.lax.stop_gradient(jnp.where(t > 0, jnp.max(losses), jnp.min(losses)))
    total = jnp.sum(shares * jnp.exp(t * (losses - leader)))
    return leader + jnp.log(jnp.where(total > 0, total, 1.0)) / t

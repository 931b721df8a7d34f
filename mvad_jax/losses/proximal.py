"""Proximal operators of the norms that make a matrix sparse."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from mvad_jax.losses.precision import narrowed, widened


def prox_l1(x: Float[Array, "..."], threshold: ArrayLike) -> Float[Array, "..."]:
    """The `s` that minimises `|s - x|^2 / 2 + threshold * sum|s|`: each cell shrunk towards zero.

    >>> prox_l1(jnp.array([-3.0, 0.5, 2.0]), 1.0).tolist()
    [-2.0, 0.0, 1.0]
    """
    wide, threshold = widened(x), widened(threshold)
    return narrowed(wide - jnp.clip(wide, -threshold, threshold), like=x)


def prox_l21(
    x: Float[Array, "..."], threshold: ArrayLike, axis: int | tuple[int, ...]
) -> Float[Array, "..."]:
    """Shorten each vector along `axis` by `threshold`, to zero if it is shorter than that.

    This minimises `|s - x|^2 / 2 + threshold * (the sum of the 2-norms of s along axis)`.

    >>> prox_l21(jnp.array([[6.0, 8.0], [0.3, 0.4]]), 5.0, axis=1).tolist()
    [[3.0, 4.0], [0.0, 0.0]]
    """
    wide = widened(x)
    # In units of its largest entry, a vector's squares neither overflow nor vanish.
    bound = float(jnp.finfo(wide.dtype).max) ** 0.75
    largest = jnp.max(jnp.abs(wide), axis, keepdims=True, initial=0)
    unit = jax.lax.stop_gradient(jnp.clip(largest, 1 / bound, bound))
    # The compiler would square a constant before dividing it.
    scaled, cut = jax.lax.optimization_barrier((wide / unit, widened(threshold) / unit))
    squares = jnp.square(scaled).sum(axis, keepdims=True)
    dropped = squares <= jnp.square(cut)
    # The root has an infinite slope at zero, so it must never see a vector that is dropped.
    norms = jnp.sqrt(jnp.where(dropped, 1, squares))
    return narrowed(wide * jnp.where(dropped, cut == 0, 1 - cut / norms), like=x)

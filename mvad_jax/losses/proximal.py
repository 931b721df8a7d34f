"""Proximal operators of the norms that make a matrix sparse."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


def prox_l1(x: Float[Array, "..."], threshold: ArrayLike) -> Float[Array, "..."]:
    """The `s` that minimises `|s - x|^2 / 2 + threshold * sum|s|`: each cell shrunk towards zero.

    >>> prox_l1(jnp.array([-3.0, 0.5, 2.0]), 1.0).tolist()
    [-2.0, 0.0, 1.0]
    """
    return x - jnp.clip(x, -jnp.asarray(threshold), threshold)


def prox_l21(
    x: Float[Array, "..."], threshold: ArrayLike, axis: int | tuple[int, ...]
) -> Float[Array, "..."]:
    """Shorten each vector along `axis` by `threshold`, to zero if it is shorter than that.

    This minimises `|s - x|^2 / 2 + threshold * (the sum of the 2-norms of s along axis)`.

    >>> prox_l21(jnp.array([[6.0, 8.0], [0.3, 0.4]]), 5.0, axis=1).tolist()
    [[3.0, 4.0], [0.0, 0.0]]
    """
    squares = jnp.square(x).sum(axis, keepdims=True)
    survives = squares > jnp.square(threshold)
    # The root has an infinite slope at zero, so it must never see a vector that is dropped.
    norms = jnp.sqrt(jnp.where(survives, squares, 1))
    return x * jnp.where(survives, 1 - threshold / norms, 0)

"""Picking the nearest few from a row's distances."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array

FAR = 1e30
_GROUP = 8


def smallest(values: Array, count: int) -> tuple[Array, Array]:
    """The `count` smallest values in rising order, or all if there are fewer, and their places."""
    if len(values) <= 2 * _GROUP * count:
        negated, places = jax.lax.top_k(-values, min(count, len(values)))
        return -negated, places
    # They lie in the groups with the smallest minima, and a minimum is far cheaper than a sort.
    groups = -(-len(values) // _GROUP)
    values = jnp.pad(values, (0, _GROUP * groups - len(values)), constant_values=FAR)
    best = smallest(functools.reduce(jnp.minimum, jnp.split(values, _GROUP)), count)[1]
    candidates = (best[None] + groups * jnp.arange(_GROUP)[:, None]).ravel()
    found, places = smallest(values[candidates], count)
    return found, candidates[places]

"""Samples of weighted rows, with fixed shapes and at a cost linear in the rows."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, Key

from mvad_jax.methods.one_class.interface import Rows, Weights
from mvad_jax.networks import noise


def draw(key: Key[Array, ""], weights: Weights, shape: tuple[int, ...]) -> Int[Array, "..."]:
    """Row indices drawn with replacement, in proportion to `weights`."""
    running = jnp.cumsum(weights)
    return jnp.searchsorted(running, noise.uniform(key, shape) * running[-1])


def stratified(
    key: Key[Array, ""], weights: Weights, size: int
) -> tuple[Int[Array, " size"], Bool[Array, " size"]]:
    """One row from each of `size` equally heavy stretches, and which of those places are filled.

    With weights of 0 and 1 no row comes twice, and all come if there is room for them.
    """
    running = jnp.cumsum(weights / jnp.maximum(weights.max(), 1e-30))
    total = jnp.round(running[-1])
    edges = jnp.floor(jnp.arange(size + 1) * (total / size)).at[-1].set(total)
    lengths = jnp.diff(edges)
    ranks = edges[:-1] + jnp.floor(noise.uniform(key, (size,)) * lengths)
    indices = jnp.searchsorted(running, jnp.minimum(ranks + 0.5, running[-1]))
    return indices, lengths > 0


def at_most(key: Key[Array, ""], rows: Rows, weights: Weights, size: int) -> tuple[Rows, Weights]:
    """The weighted rows themselves or, where there are more than `size`, a sample of them."""
    if len(rows) <= size:
        return rows, weights
    indices, filled = stratified(key, weights, size)
    return rows[indices], filled.astype(weights.dtype)

"""Samples of rows: on the host, and traced, with fixed shapes and at a cost linear in the rows."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Key

from mvad_jax.networks import noise

Rows = Float[Array, "n d"]
Weights = Float[Array, " n"]


def new_key(rng: np.random.Generator) -> Array:
    """A JAX key from a NumPy generator, with nothing to compile."""
    return key_from(new_seed(rng))


def new_seed(rng: np.random.Generator) -> np.ndarray:
    """The words of such a key. Unlike keys, those of many fits can be stacked on the host."""
    return rng.integers(2**32, size=2, dtype=np.uint32)


def key_from(seed: Any) -> Array:
    return jax.random.wrap_key_data(seed, impl="threefry2x32")


def some_of(rng: np.random.Generator, rows: Any, most: float) -> np.ndarray:
    """At `most` so many of these positions, or of so many rows, in random order."""
    return rng.choice(rows, int(min(np.size(rows) if np.ndim(rows) else rows, most)), replace=False)


def all_or_some(rng: np.random.Generator, rows: int, most: int) -> np.ndarray | slice:
    """The same, but with nothing drawn or copied where all rows will do."""
    return slice(None) if rows <= most else some_of(rng, rows, most)


def fixed_sample(rows: int, most: int, seed: int = 0) -> np.ndarray:
    """Rising positions that do not depend on the seed of a fit."""
    return np.sort(some_of(np.random.default_rng(seed), rows, most))


def evenly_spaced(values: np.ndarray, most: int = 2000) -> np.ndarray:
    """Enough of the rows for a rough statistic."""
    return values[:: len(values) // most + 1]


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

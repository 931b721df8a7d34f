"""Cheap randomness for training loops.

On a CPU, `jax.random` can cost half as much again as the rest of a small network's step. These
functions take the same keys and use an integer hash that fuses with the code around it.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Key, UInt32

_GOLDEN = np.uint32(0x9E3779B9)
_SWAPS = 16


def fold(key: Key[Array, ""], index: Array | int) -> Key[Array, ""]:
    """A key of its own for each `index`, like `jax.random.fold_in`."""
    words = jax.random.key_data(key)
    salt = _scramble(_digest(words) + jnp.asarray(index, jnp.uint32) * _GOLDEN)
    return jax.random.wrap_key_data(
        _scramble(words ^ salt) + salt * jax.lax.iota(jnp.uint32, len(words)),
        impl=jax.random.key_impl(key),
    )


def split(key: Key[Array, ""], count: int) -> Key[Array, " count"]:
    """`count` keys, like `jax.random.split`."""
    return jax.vmap(fold, (None, 0))(key, jax.lax.iota(jnp.uint32, count))


def uniform(key: Key[Array, ""], shape: tuple[int, ...]) -> Float[Array, "..."]:
    """Uniform noise strictly between 0 and 1."""
    counter = jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape)
    bits = _scramble(counter * _GOLDEN + _digest(jax.random.key_data(key)))
    return ((bits >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) / 2**23


def normal(key: Key[Array, ""], shape: tuple[int, ...]) -> Float[Array, "..."]:
    """Standard normal noise."""
    return jax.lax.erf_inv(2 * uniform(key, shape) - 1) * math.sqrt(2)


def shuffled(seed: Array, shuffle: Array, place: Array, count: Array) -> UInt32[Array, "..."]:
    """What stands at `place` in a seed's so-manyth `shuffle` of `range(count)`. All are uint32.

    It is the swap-or-not shuffle (Hoang, Morris and Rogaway 2012), which needs no sort.
    """
    stream = _scramble(_scramble(seed) + shuffle * _GOLDEN)

    def swap_or_not(turn: Array, place: Array) -> Array:
        salt = _scramble(stream + turn.astype(jnp.uint32) * _GOLDEN)
        partner = (salt % count + count - place) % count
        # Both of a pair toss the same coin, so every turn is a permutation.
        coin = _scramble(jnp.maximum(place, partner) * _GOLDEN + salt) >> 31
        return jnp.where(coin == 1, partner, place)

    return jax.lax.fori_loop(0, _SWAPS, swap_or_not, place)


def _digest(words: UInt32[Array, " words"]) -> UInt32[Array, ""]:
    return _scramble(words[0] + _GOLDEN) + words[-1]


def _scramble(x: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """A bijection in which every input bit affects every output bit (MurmurHash3's constants)."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)

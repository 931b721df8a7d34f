"""Ways to cut a list of scores in two. Each takes a mask, so that shapes stay fixed."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Scalar

from mvad_jax.compiling import bounded_jit
from mvad_jax.numerics.sampling import fixed_sample

Scores = Float[Array, " n"]
Mask = Bool[Array, " n"]

_SUMMARY_ROWS = 16_384


def summary_rows(count: int) -> np.ndarray | slice:
    """The rows whose scores set the cuts. Sorting all of a long table would outlast the rest."""
    return slice(None) if count <= _SUMMARY_ROWS else fixed_sample(count, _SUMMARY_ROWS)


def sort_floats(values: Float[Array, "... n"]) -> Float[Array, "... n"]:
    """`jnp.sort` in float32, by way of integers, which XLA sorts four times as fast on a CPU."""

    def flip(bits: Array) -> Array:
        # The bits of negative floats run backwards.
        return jnp.where(bits < 0, bits ^ (2**31 - 1), bits)

    codes = flip(values.astype(jnp.float32).view(jnp.int32))
    return flip(jnp.sort(codes, stable=False)).view(jnp.float32)


@bounded_jit
def otsu(scores: Scores, mask: Mask) -> Scalar:
    """The cut that leaves most variance between the two sides: the top score of the lower one."""
    ordered, weights = jax.lax.sort((scores, mask.astype(scores.dtype)), num_keys=1)
    total = weights.sum()
    centred = weights * (ordered - jnp.sum(weights * ordered) / total)
    below = jnp.cumsum(weights)
    between = jnp.cumsum(centred) ** 2 / jnp.maximum(below * (total - below), 1)
    return ordered[jnp.argmax(jnp.where(weights > 0, between, -1))]


@functools.partial(bounded_jit, static_argnames="candidates")
def match_above(scores: Scores, labelled: Mask, unlabelled: Mask, candidates: int = 128) -> Scalar:
    """The cut at which the unlabelled scores from it upwards look most like the labelled ones.

    It minimises their Wasserstein distance over `candidates` evenly spaced unlabelled scores,
    which is all of them if there are no more than that.
    """
    chex.assert_equal_shape([scores, labelled, unlabelled])
    ordered, labelled, unlabelled = jax.lax.sort((scores, labelled, unlabelled), num_keys=1)
    gaps = jnp.diff(ordered, append=ordered[-1:])
    target = jnp.cumsum(labelled) / jnp.maximum(labelled.sum(), 1)
    passed = jnp.cumsum(unlabelled)
    ranks = jnp.floor(jnp.arange(candidates) * (passed[-1] / candidates))
    cuts = ordered[jnp.searchsorted(passed, ranks + 0.5)]

    def distance(cut: Scalar) -> Scalar:
        dropped = jnp.sum(unlabelled & (ordered < cut))
        reached = jnp.maximum(passed - dropped, 0) / jnp.maximum(passed[-1] - dropped, 1)
        return jnp.sum(gaps * jnp.abs(reached - target))

    return cuts[jnp.argmin(jax.lax.map(distance, cuts))]


def match_below(scores: Scores, labelled: Mask, unlabelled: Mask, candidates: int = 128) -> Scalar:
    """As `match_above`, for the unlabelled scores from the cut downwards."""
    return -match_above(-scores, labelled, unlabelled, candidates)

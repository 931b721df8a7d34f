"""Judging a row by how every condition explains it, and not by its best condition alone.

An intricate row has a high loss under every condition. What marks an ordinary one is that a single
condition explains it much better than the next does, and that the others fail on it in their usual
way. The second sign catches a new class that resembles only one known class.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree, Scalar

from mvad_jax.storable import storable

_FACTOR_BOUNDS = (1e-8, 1e8)  # So that the power stays within float32.


@storable
class ContrastTuning(NamedTuple):
    """The tuned numbers of the contrasted score."""

    power: int = 2
    ratio_power: int = 3
    distance_floor: float = 0.01
    """The only row of its condition sits exactly on the centre."""


def contrasted(
    profiles: PyTree,
    contrast: Scalar,
    terms: Float[Array, "n conditions 2"],
    chosen: Float[Array, "n conditions"],
    tuning: ContrastTuning = ContrastTuning(),
) -> Float[Array, " n"]:
    """The loss under the one-hot `chosen` condition, times a power of each sign."""
    losses = terms.sum(2) + 1e-6
    own = jnp.where(chosen > 0, losses, 0).sum(1)
    ratio = own / jnp.where(chosen > 0, jnp.inf, losses).min(1)
    centres = profiles["centres"]
    deviations = jnp.log1p(terms).reshape(-1, centres.shape[1]) - chosen @ centres
    distance = jnp.square(deviations @ profiles["whitening"]).mean(1) + tuning.distance_floor
    factor = jnp.clip(distance * ratio**tuning.ratio_power, *_FACTOR_BOUNDS)
    return own * factor ** (tuning.power * contrast)

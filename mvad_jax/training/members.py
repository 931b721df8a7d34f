"""Independent training runs, such as seeds or a sweep, as one program."""

import functools
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.training.steps import MEMBERS, TrainState, TrainStep


@functools.lru_cache(maxsize=64)
def over_members(step: TrainStep, shared_batch: bool = True) -> TrainStep:
    """`step` for stacked states. Members share a batch, or it has a first axis over them too."""
    update = jax.vmap(step.update, (0, None if shared_batch else 0))
    axes = step.batch_axes if shared_batch else (MEMBERS, *step.batch_axes)
    return TrainStep(update, step.init_optimizer, axes, recorded=step.recorded)


def stack_members(states: Sequence[TrainState]) -> TrainState:
    """One state whose leaves have a first axis over members."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *states)


def take_member(stacked: PyTree, member: int) -> PyTree:
    """One member's part of a stacked state, as NumPy arrays."""
    return jax.tree.map(lambda leaf: np.array(np.asarray(leaf)[member]), stacked)

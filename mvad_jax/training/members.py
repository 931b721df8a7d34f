"""Independent training runs, such as seeds or a sweep, as one program."""

import functools
from collections.abc import Sequence

import jax
import numpy as np

from mvad_jax.training.steps import TrainState, TrainStep


@functools.lru_cache(maxsize=64)
def over_members(step: TrainStep, shared_batch: bool = True) -> TrainStep:
    """`step` for stacked states. Members share a batch, or each has its own along axis 1."""
    return TrainStep(jax.vmap(step.update, (0, None if shared_batch else 1)), step.init_optimizer)


def stack_members(states: Sequence[TrainState]) -> TrainState:
    """One state whose leaves have a first axis over members."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *states)

"""A learning rate that warms up and then decays, without compiling the run's length in."""

import jax.numpy as jnp
from jaxtyping import PyTree

from mvad_jax.training.steps import Diagnostics, TrainState, TrainStep

_WARM_UP = 0.05


def annealed(step: TrainStep) -> TrainStep:
    """`step` with a rate that rises to `hyper["learning_rate"]`, then falls along a cosine.

    It needs `hyper["steps"]`, the length of the run, and `hyper["steps_done"]`, which starts at 0.
    The loss sees `hyper["progress"]`, which runs from 0 to 1.
    """

    def update(state: TrainState, batch: PyTree) -> tuple[TrainState, Diagnostics]:
        hyper = state.hyper
        progress = jnp.minimum((hyper["steps_done"] + 0.5) / hyper["steps"], 1)
        share = jnp.minimum(progress / _WARM_UP, (1 + jnp.cos(jnp.pi * progress)) / 2)
        now = {**hyper, "learning_rate": share * hyper["learning_rate"], "progress": progress}
        state, diagnostics = step(state._replace(hyper=now), batch)
        return state._replace(hyper={**hyper, "steps_done": hyper["steps_done"] + 1}), diagnostics

    return step.wrapped(update, annealed)

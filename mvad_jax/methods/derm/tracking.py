"""What each row did to training: the weight that its batches gave it, and its gradient's length.

The tally rides in the state, so that it is compiled, swept and checkpointed with the run.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from mvad_jax.methods.template import memoized
from mvad_jax.training import (
    Diagnostics,
    History,
    Pause,
    Run,
    Training,
    TrainState,
    TrainStep,
    alternating,
)


def tracked(run: Run, rows: int) -> Training[tuple[TrainState, History]]:
    """A run whose batches come with their row numbers, and whose step reports gradient norms.

    Its history gains "weights" and "gradient_norms" as `(epochs, rows)`: a row's mean over the
    batches that held it in that epoch. If none did, its last values stand, which are NaN at first.
    """

    def emptied(state: TrainState) -> TrainState:
        tally = jax.device_put(np.zeros((3, rows), np.float32))
        return state._replace(hyper={**state.hyper, "tally": tally})

    def record(epochs: list[np.ndarray], pause: Pause) -> tuple[list[np.ndarray], Pause]:
        visits, *sums = np.asarray(pause.state.hyper["tally"], float)
        means = np.where(visits > 0, sums / visits.clip(1), epochs[-1] if epochs else np.nan)
        return [*epochs, means], pause._replace(state=emptied(pause.state))

    run = run._replace(step=_tallying(run.step), state=emptied(run.state))
    state, history, epochs = yield from alternating(run, list[np.ndarray](), record)
    weights, norms = np.stack(epochs, 1)
    return state, history | {"weights": weights, "gradient_norms": norms}


@memoized
def _tallying(step: TrainStep) -> TrainStep:
    def update(state: TrainState, batch: tuple[PyTree, Array]) -> tuple[TrainState, Diagnostics]:
        cells, rows = batch
        state, diagnostics = step(state, cells)
        weights = diagnostics["weights"] / diagnostics["weights"].mean()
        found = jnp.stack([jnp.ones_like(weights), weights, diagnostics["gradient_norms"]])
        tally = state.hyper["tally"].at[:, rows].add(found)
        return state._replace(hyper={**state.hyper, "tally": tally}), diagnostics

    return step.wrapped(update, _tallying)

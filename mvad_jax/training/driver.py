"""The loop that every trained method runs."""

import functools
import time
from collections.abc import Callable, Collection
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from mvad_jax.training.batches import BatchSource
from mvad_jax.training.checkpoints import Progress, resumable
from mvad_jax.training.progress import progress_bar
from mvad_jax.training.schedule import Schedule
from mvad_jax.training.steps import Diagnostics, TrainState, TrainStep

History = dict[str, np.ndarray]

_CHUNK_BYTES = 4 * 2**20
_CHUNK_STEPS = 256
# Short enough for the progress bar and for Ctrl-C, long enough to hide the cost of a call.
_CHUNK_SECONDS = 0.25
_EXPLOSION = 1000


class DivergenceError(ValueError):
    """Training ran away from the data."""

    def __init__(self, symptom: str) -> None:
        super().__init__(f"training diverged: {symptom}. Lower learning_rate and fit again")


class Pause(NamedTuple):
    """A run between two epochs. Return it changed to steer the rest of the run."""

    epoch: int
    """The number of epochs finished."""
    state: TrainState
    batches: BatchSource
    stop: bool = False


def train(
    step: TrainStep,
    state: TrainState,
    batches: BatchSource,
    schedule: Schedule,
    *,
    between: Callable[[Pause], Pause] | None = None,
    pauses: Collection[int] | None = None,
    progress: bool = True,
) -> tuple[TrainState, History]:
    """Run `step` through `schedule`. Returns the last state and each scalar diagnostic by epoch.

    `between` is called after each epoch in `pauses`, counted from 1, or by default after every
    one. Compiled code is kept for each `step`, so reuse the step to reuse the code.
    """
    epochs, steps_per_epoch = schedule
    stops = [e for e in range(1, epochs + 1) if between and (pauses is None or e in pauses)]
    run = Pause(0, state, batches)
    chunks: list[History] = []
    with progress_bar(epochs * steps_per_epoch, progress) as advance:
        for epoch in sorted({*stops, epochs}):
            steps = (epoch - run.epoch) * steps_per_epoch
            stretch = functools.partial(_run_steps, step, run.batches)
            for state, chunk in resumable(stretch, run.state, run.batches, steps):
                if not np.isfinite(chunk["loss"]).all():
                    raise DivergenceError("the loss is no longer finite")
                chunks.append(chunk)
                advance(len(chunk["loss"]), float(chunk["loss"].mean()))
                run = run._replace(epoch=epoch, state=state)
            if between and epoch <= max(stops, default=0):
                run = between(run)
            if run.stop:
                break
    return run.state, _history(chunks, steps_per_epoch)


def _run_steps(step: TrainStep, batches: BatchSource, state: TrainState, steps: int) -> Progress:
    """Yield the state and diagnostics chunk by chunk, with the next chunk already running."""
    capacity = int(np.clip(_CHUNK_BYTES // batches.batch_bytes, 1, _CHUNK_STEPS))

    def fetched(state: TrainState, scalars: Diagnostics, count: int) -> tuple[TrainState, History]:
        return state, {name: np.asarray(values)[:count] for name, values in scalars.items()}

    running, allowance = None, 8
    while steps:
        began, count = time.perf_counter(), min(allowance, capacity, steps)
        state, scalars = _scan(step, state, batches.take(count, capacity), count)
        if running:
            yield fetched(*running)
            pace = running[2] / (time.perf_counter() - began)
            allowance = int(np.clip(pace * _CHUNK_SECONDS, 1, 4 * count))
        running, steps = (state, scalars, count), steps - count
    if running:
        yield fetched(*running)


@functools.partial(jax.jit, static_argnums=0)
def _scan(
    step: TrainStep, state: TrainState, batches: PyTree, count: int
) -> tuple[TrainState, Diagnostics]:
    """`lax.scan` over the first `count` batches. The count is traced: one program serves all."""

    @jax.jit  # Traced once, for both the shapes and the loop.
    def scalar_step(state: TrainState, index: jax.Array) -> tuple[TrainState, Diagnostics]:
        state, diagnostics = step(state, jax.tree.map(lambda leaf: leaf[index], batches))
        shape = diagnostics["loss"].shape
        return state, {name: v for name, v in diagnostics.items() if jnp.shape(v) == shape}

    def body(index: jax.Array, carry: tuple[TrainState, Diagnostics]) -> PyTree:
        state, scalars = scalar_step(carry[0], index)
        return state, jax.tree.map(lambda log, value: log.at[index].set(value), carry[1], scalars)

    capacity = len(jax.tree.leaves(batches)[0])
    first = jnp.int32(0)
    shapes = scalar_step.eval_shape(state, first)[1]
    logs = jax.tree.map(lambda spec: jnp.zeros((capacity, *spec.shape), spec.dtype), shapes)
    return jax.lax.fori_loop(first, jnp.int32(count), body, (state, logs))


def _history(chunks: list[History], steps_per_epoch: int) -> History:
    by_step = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
    history = {
        name: values.reshape(-1, steps_per_epoch, *values.shape[1:]).mean(1, dtype=float)
        for name, values in by_step.items()
    }
    if np.any(history["loss"][-1] > _EXPLOSION * (np.abs(by_step["loss"][0], dtype=float) + 1)):
        raise DivergenceError("the loss ended far above where it began")
    return history

"""The loop that every trained method runs."""

import dataclasses
import functools
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from jax.sharding import Mesh

from mvad_jax.compiling import Effort
from mvad_jax.training.batches import BatchSource
from mvad_jax.training.callbacks import (
    Callback,
    EpochReporter,
    Stretch,
    epoch_by_epoch,
    epoch_means,
)
from mvad_jax.training.calls import Calling, finished
from mvad_jax.training.checkpoints import resumable
from mvad_jax.training.chunks import (
    History,
    Progress,
    effort_for_run,
    joined,
    paced_chunks,
    queued_chunks,
)
from mvad_jax.training.devices import checked_mesh, on_accelerator, to_host
from mvad_jax.training.progress import Advance, progress_bar
from mvad_jax.training.schedule import Schedule
from mvad_jax.training.steps import TrainState, TrainStep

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


Between = Callable[[Pause], Pause | Calling[Pause]]
"""Work between epochs. A generator function may hand its compiled work over, with `called`."""


def train(
    step: TrainStep,
    state: TrainState,
    batches: BatchSource,
    schedule: Schedule,
    *,
    between: Between | None = None,
    pauses: Collection[int] | None = None,
    callback: Callback | None = None,
    by_step: bool | Collection[str] = False,
    mesh: Mesh | None = None,
    whole_batches: bool = False,
    progress: bool | Advance = True,
) -> tuple[TrainState, History]:
    """Run `step` through `schedule`. Returns the last state and each scalar diagnostic by epoch.

    Compiled code is kept for each `step`, so reuse the step to reuse the code. Of stacked members,
    one that diverges ends with a loss that is not finite; the error is raised only if all do.

    Args:
        between: Called after each epoch in `pauses`.
        pauses: Epochs, counted from 1. Unset, all of them.
        callback: Called as `callback(epoch, metrics)` after every epoch. If it returns True the
            run ends, after a last call of `between` if one was still to come.
        by_step: Return the diagnostics of every step, in place of their means by epoch. Give
            names, such as `["weights"]`, to add those that are not scalars.
        mesh: Splits the run over devices; see `make_mesh`. The state then comes back, and goes to
            `between`, as whole NumPy arrays.
        whole_batches: Over several processes, whether each is given the same, whole batches.
            Otherwise each gives its own rows, and the global batch joins them.
        progress: Whether a long run shows a bar, or a function to call with the number of steps
            just done and their loss.
    """
    epochs, steps_per_epoch = schedule
    stops = [e for e in range(1, epochs + 1) if between and (pauses is None or e in pauses)]
    if state.opt_state is None:
        state = step.adopt(state, Effort.LEAST)
    effort = effort_for_run(state, batches, epochs * steps_per_epoch)
    in_chunks: Callable[..., Progress] = functools.partial(paced_chunks, effort=effort)
    if mesh or on_accelerator():
        in_chunks = functools.partial(
            queued_chunks,
            steps_per_epoch=steps_per_epoch,
            mesh=mesh and checked_mesh(mesh),
            whole_batches=whole_batches,
        )
    if not isinstance(by_step, bool):
        names = (by_step,) if isinstance(by_step, str) else tuple(by_step)
        step = dataclasses.replace(step, recorded=names)
    reporter = None if callback is None else EpochReporter(callback, steps_per_epoch)
    run, done, stopped = Pause(0, state, batches), 0, False
    chunks: list[History] = []
    with progress_bar(epochs * steps_per_epoch, progress) as advance:
        for epoch in sorted({*stops, epochs}):
            steps = (epoch - run.epoch) * steps_per_epoch
            stretch: Stretch = functools.partial(in_chunks, step, run.batches)
            if reporter:
                stretch = epoch_by_epoch(stretch, steps_per_epoch)
            for state, chunk in resumable(stretch, run.state, run.batches, steps):  # noqa: B007
                if not (finite := np.isfinite(chunk["loss"])).all(0).any():
                    raise DivergenceError("the loss is no longer finite")
                chunks.append(chunk)
                advance(len(finite), float(chunk["loss"].mean(where=finite, dtype=float)))
                done += len(finite)
                if stopped := bool(reporter and reporter.stops_after(chunk)):
                    break
            state = to_host(state) if mesh else state
            run = run._replace(epoch=done // steps_per_epoch, state=state)
            if between and epoch <= max(stops, default=0):
                run = finished({0: between(run)})[0]
            if run.stop or stopped:
                break
    steps_taken = joined(chunks)
    history = _by_epoch(steps_taken, steps_per_epoch)
    return run.state, history if by_step is False else steps_taken


def _by_epoch(by_step: History, steps_per_epoch: int) -> History:
    history = epoch_means(by_step, steps_per_epoch)
    exploded = history["loss"][-1] > _EXPLOSION * (np.abs(by_step["loss"][0], dtype=float) + 1)
    if np.all(exploded):
        raise DivergenceError("the loss ended far above where it began")
    history["loss"][-1] = np.where(exploded, np.inf, history["loss"][-1])
    return history

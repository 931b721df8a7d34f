"""Telling the user's function about each epoch as it ends."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from mvad_jax.training.chunks import History, Progress, joined
from mvad_jax.training.steps import TrainState

Callback = Callable[[int, dict[str, Any]], Any]
"""A function of the epoch, counted from 1, and its mean diagnostics. Returning True stops."""

Stretch = Callable[[TrainState, int], Progress]


def epoch_by_epoch(stretch: Stretch, steps_per_epoch: int) -> Stretch:
    """The same steps, none of which starts before the previous epoch has been looked at."""

    def run(state: TrainState, steps: int) -> Progress:
        while steps:
            count = steps % steps_per_epoch or steps_per_epoch  # A resumed run may be mid-epoch.
            for state, chunk in stretch(state, count):  # noqa: B020
                yield state, chunk
            steps -= count

    return run


def epoch_means(by_step: History, steps_per_epoch: int) -> History:
    """Each diagnostic's mean in each epoch."""
    with np.errstate(invalid="ignore"):  # A diverged member may hold infinities of both signs.
        return {
            name: values.reshape(-1, steps_per_epoch, *values.shape[1:]).mean(1, dtype=float)
            for name, values in by_step.items()
        }


class EpochReporter:
    """Gathers chunks of steps into epochs, for a callback."""

    def __init__(self, callback: Callback, steps_per_epoch: int) -> None:
        self._callback, self._steps_per_epoch = callback, steps_per_epoch
        self._unreported: list[History] = []
        self._epoch = 0

    def stops_after(self, chunk: History) -> bool:
        """Report the epochs that this chunk completes. A restored one may complete several."""
        steps = joined([*self._unreported, chunk])
        whole = len(steps["loss"]) // self._steps_per_epoch * self._steps_per_epoch
        self._unreported = [{name: values[whole:] for name, values in steps.items()}]
        means = epoch_means(
            {k: values[:whole] for k, values in steps.items()}, self._steps_per_epoch
        )
        answer = None
        for place in range(len(means["loss"])):
            self._epoch += 1
            answer = self._callback(self._epoch, {k: values[place] for k, values in means.items()})
        # A logger may return anything, such as the number of bytes that it wrote.
        is_flag = (
            isinstance(answer, bool | np.bool_ | jax.Array) and np.asarray(answer).dtype.kind == "b"
        )
        return is_flag and bool(answer) and whole == len(steps["loss"])

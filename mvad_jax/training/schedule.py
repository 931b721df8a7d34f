"""How long to train."""

import math
from typing import NamedTuple

_FEWEST_EPOCHS = 10


class Schedule(NamedTuple):
    """The length of a run. History has one entry for each epoch."""

    epochs: int
    steps_per_epoch: int

    @classmethod
    def plan(cls, rows: int, batch_size: int, epochs: int | None, steps: int) -> "Schedule":
        """`epochs` full passes over the rows or, if None, about `steps` steps.

        On a table too long for ten passes in that budget, an epoch is a tenth of the budget.

        >>> Schedule.plan(rows=1000, batch_size=100, epochs=None, steps=500)
        Schedule(epochs=50, steps_per_epoch=10)
        """
        one_pass = math.ceil(rows / batch_size)
        if epochs is not None:
            return cls(epochs, one_pass)
        steps_per_epoch = min(one_pass, math.ceil(steps / _FEWEST_EPOCHS))
        return cls(math.ceil(steps / steps_per_epoch), steps_per_epoch)

"""Sources of full training batches.

Batches are chosen on the host, so the compiled loop depends neither on the number of rows nor on
where they are kept.
"""

import itertools
from collections.abc import Iterable
from typing import Protocol

import jax
import numpy as np
from jaxtyping import PyTree


class BatchSource(Protocol):
    """An endless supply of batches of one shape."""

    @property
    def batch_bytes(self) -> int:
        """The size of one batch."""

    def take(self, steps: int, capacity: int) -> PyTree:
        """The next `steps` batches, stacked and padded with anything to a length of `capacity`."""


class ShuffledRows:
    """Batches of the rows of a tree of arrays, each topped up from the next shuffle.

    Sources that are drawn from side by side each need an `rng` of their own: how many batches are
    taken at a time depends on the machine's speed.
    """

    def __init__(self, rng: np.random.Generator, data: PyTree, batch_size: int) -> None:
        leaves = jax.tree.leaves(data)
        lengths = {len(leaf) for leaf in leaves}
        if len(lengths) != 1 or 0 in lengths:
            raise ValueError(f"training arrays need one non-zero length, not {sorted(lengths)}")
        (self._rows,) = lengths
        self.batch_bytes = sum(leaf.nbytes for leaf in leaves) // self._rows * batch_size
        # An accelerator holds the data and gathers there; on a CPU, NumPy needs no compiling.
        self._data = (
            jax.device_get(data) if jax.default_backend() == "cpu" else jax.device_put(data)
        )
        self._rng, self._batch_size = rng, batch_size
        self._queue = np.empty(0, int)

    def take(self, steps: int, capacity: int) -> PyTree:
        wanted = steps * self._batch_size
        shuffles = range(len(self._queue), wanted, self._rows)
        if shuffles:
            self._queue = np.concatenate(
                [self._queue, *(self._rng.permutation(self._rows) for _ in shuffles)]
            )
        rows = np.zeros((capacity, self._batch_size), int)
        rows[:steps] = self._queue[:wanted].reshape(steps, -1)
        self._queue = self._queue[wanted:]
        return jax.tree.map(lambda leaf: leaf.take(rows, axis=0), self._data)


class StreamedBatches:
    """Batches from any iterable of equally shaped array trees, for data that is not in memory."""

    def __init__(self, batches: Iterable[PyTree]) -> None:
        stream = iter(batches)
        first = next(stream)
        self.batch_bytes = sum(leaf.nbytes for leaf in jax.tree.leaves(first))
        self._stream = itertools.chain([first], stream)

    def take(self, steps: int, capacity: int) -> PyTree:
        batches = list(itertools.islice(self._stream, steps))
        if len(batches) < steps:
            raise ValueError("the stream of batches ended early; repeat it or shorten the schedule")
        batches += batches[:1] * (capacity - steps)
        return jax.tree.map(lambda *leaves: np.stack(leaves), *batches)

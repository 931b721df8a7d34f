"""Sources of full training batches.

Batches are chosen on the host, so the compiled loop depends neither on the number of rows nor on
where they are kept.
"""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import jax
import numpy as np
from jaxtyping import PyTree

_RESIDENT_SHARE = 0.25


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
        self.data, self._rng, self._batch_size = data, rng, batch_size
        self._queue = np.empty(0, int)

    def take(self, steps: int, capacity: int) -> PyTree:
        return self.gather(self.next_rows(steps, capacity))

    def next_rows(self, steps: int, capacity: int) -> np.ndarray:
        """The row numbers of the batches that `take` would return."""
        wanted = steps * self._batch_size
        shuffles = range(len(self._queue), wanted, self._rows)
        if shuffles:
            self._queue = np.concatenate(
                [self._queue, *(self._rng.permutation(self._rows) for _ in shuffles)]
            )
        rows = np.zeros((capacity, self._batch_size), int)
        rows[:steps] = self._queue[:wanted].reshape(steps, -1)
        self._queue = self._queue[wanted:]
        return rows

    def gather(self, rows: np.ndarray) -> PyTree:
        """The data's rows of these numbers."""
        return jax.tree.map(lambda leaf: leaf.take(rows, axis=0), self._resident)

    @functools.cached_property
    def _resident(self) -> PyTree:
        """An accelerator holds the data if there is room. On a CPU, NumPy needs no compiling."""
        room = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)
        size = self.batch_bytes // self._batch_size * self._rows
        return (jax.device_put if size < _RESIDENT_SHARE * room else jax.device_get)(self.data)


class MemberBatches:
    """A batch from each source, on a first axis over `width` members. The last source fills it."""

    def __init__(self, sources: Sequence[BatchSource], width: int | None = None) -> None:
        self._sources: Sequence[Any] = sources
        self._spare = (width or len(sources)) - len(sources)
        self.batch_bytes = sources[0].batch_bytes * (len(sources) + self._spare)
        shuffled = isinstance(sources[0], ShuffledRows)
        self._same_data = shuffled and len(set(map(_data_identity, sources))) == 1

    def take(self, steps: int, capacity: int) -> PyTree:
        if not self._same_data:
            return self._stacked([source.take(steps, capacity) for source in self._sources])
        rows = self._stacked([source.next_rows(steps, capacity) for source in self._sources])
        return self._sources[0].gather(rows)

    def _stacked(self, trees: list[PyTree]) -> PyTree:
        trees += trees[-1:] * self._spare
        return jax.tree.map(
            lambda *leaves: leaves[0].__array_namespace__().stack(leaves, 1), *trees
        )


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


def _data_identity(source: BatchSource) -> tuple[int, ...]:
    held = source.data if isinstance(source, ShuffledRows) else source
    return tuple(map(id, jax.tree.leaves(held)))

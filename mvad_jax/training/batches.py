"""Sources of full training batches.

For a CPU, NumPy chooses the batches, so the compiled loop depends neither on the number of rows
nor on where they are kept. An accelerator shuffles for itself; see `dealing`.
"""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.training.dealing import Dealer
from mvad_jax.training.devices import on_accelerator


class BatchSource(Protocol):
    """An endless supply of batches of one shape."""

    @property
    def batch_bytes(self) -> int:
        """The size of one batch."""

    def take(self, steps: int, capacity: int) -> PyTree:
        """The next `steps` batches, stacked and padded with anything to a length of `capacity`."""


class ShuffledRows:
    """Batches of the rows of a tree of arrays, each topped up from the next shuffle.

    With a `mask`, only the rows that it marks are drawn, and the data is not copied.

    Sources that are drawn from side by side each need an `rng` of their own: how many batches are
    taken at a time depends on the machine's speed.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        data: PyTree,
        batch_size: int,
        mask: np.ndarray | None = None,
    ) -> None:
        leaves = jax.tree.leaves(data)
        lengths = {len(leaf) for leaf in leaves} | (set() if mask is None else {len(mask)})
        if len(lengths) != 1 or 0 in lengths:
            raise ValueError(f"training arrays need one non-zero length, not {sorted(lengths)}")
        (rows,) = lengths
        self.among = None if mask is None else np.flatnonzero(mask)
        self.count = rows if self.among is None else len(self.among)
        if not self.count:
            raise ValueError("the mask leaves no row to train on")
        self.batch_bytes = sum(leaf.nbytes for leaf in leaves) // rows * batch_size
        self.data, self._rng, self.batch_size = data, rng, batch_size
        self._queue = np.empty(0, int)
        self.seed, self.taken = int(rng.integers(2**32)) if on_accelerator() else None, 0

    @functools.cached_property
    def dealer(self) -> Dealer | None:
        """What deals these batches on an accelerator."""
        return _dealer([self], by_member=False)

    def take(self, steps: int, capacity: int) -> PyTree:
        if self.dealer:
            return self.dealer.take(steps, capacity)
        return self.gather(self.next_rows(steps, capacity))

    def next_rows(self, steps: int, capacity: int) -> np.ndarray:
        """On a CPU, the row numbers of the batches that `take` would return."""
        wanted = steps * self.batch_size
        shuffles = range(len(self._queue), wanted, self.count)
        if shuffles:
            pool = self.count if self.among is None else self.among
            self._queue = np.concatenate(
                [self._queue, *(self._rng.permutation(pool) for _ in shuffles)]
            )
        rows = np.zeros((capacity, self.batch_size), int)
        rows[:steps] = self._queue[:wanted].reshape(steps, -1)
        self._queue = self._queue[wanted:]
        return rows

    def gather(self, rows: np.ndarray) -> PyTree:
        """The data's rows of these numbers."""
        return jax.tree.map(lambda leaf: np.asarray(leaf).take(rows, axis=0), self.data)


class GroupedBatches:
    """A batch from each source of a tree, so that every group has a fixed number of rows."""

    def __init__(self, sources: PyTree) -> None:
        self.sources = sources
        self.batch_bytes = sum(source.batch_bytes for source in jax.tree.leaves(sources))

    @functools.cached_property
    def dealer(self) -> Dealer | None:
        return _dealer([self], by_member=False)

    def take(self, steps: int, capacity: int) -> PyTree:
        if self.dealer:
            return self.dealer.take(steps, capacity)
        return jax.tree.map(lambda source: source.take(steps, capacity), self.sources)


class MemberBatches:
    """A batch from each source, on a first axis over `width` members.

    The last source fills the width, and any place that holds None.
    """

    def __init__(self, sources: Sequence[BatchSource | None], width: int | None = None) -> None:
        self.sources = sources
        self._sources: list[Any] = [source for source in sources if source is not None]
        places = itertools.count()
        self._places = [-1 if source is None else next(places) for source in sources]
        self._places += [-1] * ((width or len(sources)) - len(sources))
        self.batch_bytes = self._sources[0].batch_bytes * len(self._places)

    @functools.cached_property
    def dealer(self) -> Dealer | None:
        return _dealer([self._sources[at] for at in self._places], by_member=True)

    def take(self, steps: int, capacity: int) -> PyTree:
        if self.dealer:
            return self.dealer.take(steps, capacity)
        if not self._same_data:
            return self._stacked([source.take(steps, capacity) for source in self._sources])
        rows = self._stacked([source.next_rows(steps, capacity) for source in self._sources])
        return self._sources[0].gather(rows)

    @functools.cached_property
    def _same_data(self) -> bool:
        shuffled = all(isinstance(source, ShuffledRows) for source in self._sources)
        identities = (tuple(map(id, jax.tree.leaves(source.data))) for source in self._sources)
        return shuffled and len(set(identities)) == 1

    def _stacked(self, trees: list[PyTree]) -> PyTree:
        return jax.tree.map(lambda *x: np.stack(x, 1), *(trees[at] for at in self._places))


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


Dealt = ShuffledRows | GroupedBatches | MemberBatches
"""The sources that have a `dealer` on an accelerator."""


def _dealer(members: Sequence[BatchSource], by_member: bool) -> Dealer | None:
    trees = [m.sources if isinstance(m, GroupedBatches) else m for m in members]
    dealt = all(isinstance(s, ShuffledRows) and s.seed is not None for s in jax.tree.leaves(trees))
    return Dealer(trees, by_member) if dealt else None

"""Shuffling and gathering batches on an accelerator, where the host could not keep up.

The rows of a batch are a function of a seed and of how many came before. So for each chunk of
steps the host sends four numbers for each member, and the training loop looks the rows up.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PyTree

from mvad_jax.compiling import bounded_jit
from mvad_jax.networks import noise
from mvad_jax.training.devices import has_room
from mvad_jax.training.members import fetched, one_and_the_same, stacked

_STATIC = {"static": True}


class Shuffled(Protocol):
    """A source of batches of `count` rows: those `among` its data, or all."""

    data: PyTree
    among: np.ndarray | None
    count: int
    batch_size: int
    seed: int | None
    taken: int


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Deck:
    """One source of every member. Only the leaves of `data` that are their `own` are stacked."""

    data: PyTree
    among: Int[Array, "members rows"] | None
    places: Any
    """By member, in four rows: the seed, the count, the passes done, and the rows taken since."""
    own: tuple[bool, ...] = dataclasses.field(metadata=_STATIC)
    batch_size: int = dataclasses.field(metadata=_STATIC)

    def rows(self, steps: int) -> Int[Array, "steps members batch"]:
        seed, count, passes, taken = self.places[:, None, :, None]
        turns = jnp.arange(steps * self.batch_size, dtype=jnp.uint32).reshape(steps, 1, -1)
        more, place = jnp.divmod(taken + turns, count)
        rows = noise.shuffled(seed, passes + more, place, count).astype(jnp.int32)
        return rows if self.among is None else jnp.take_along_axis(self.among[None], rows, 2)

    def gather(self, rows: Int[Array, "members batch"]) -> PyTree:
        leaves, structure = jax.tree.flatten(self.data)
        members = jnp.arange(len(rows))[:, None]
        pairs = zip(leaves, self.own, strict=True)
        return jax.tree.unflatten(
            structure, [x[members, rows] if own else x[rows] for x, own in pairs]
        )


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Deal:
    """The batches of some steps, which traced code has yet to look up."""

    decks: list[_Deck]
    steps: int = dataclasses.field(metadata=_STATIC)
    groups: Any = dataclasses.field(metadata=_STATIC)
    """The structure of a batch, with a leaf for each deck."""
    by_member: bool = dataclasses.field(metadata=_STATIC)

    def rows(self) -> list[Array]:
        """For each deck, every step's row numbers."""
        return [deck.rows(self.steps) for deck in self.decks]

    def batch(self, rows: list[Array]) -> PyTree:
        """The batch of one step's row numbers."""
        batch = self.groups.unflatten(map(_Deck.gather, self.decks, rows))
        return batch if self.by_member else jax.tree.map(lambda leaf: leaf[0], batch)


class Dealer:
    """Deals from a tree of sources for each member, or for a single fit."""

    def __init__(self, members: Sequence[PyTree], by_member: bool) -> None:
        self._groups: Any = jax.tree.structure(members[0])
        self._by_member = by_member
        self._sources = list(zip(*map(jax.tree.leaves, members), strict=True))
        self.batch_bytes = 4 * len(members) * sum(own[0].batch_size for own in self._sources)
        """The size of one batch's row numbers."""
        self.resident = has_room(sum(map(_size, self._sources)))
        """Whether the device holds the data. If not, the host must `take` the batches."""
        self._decks = [_deck(sources, self.resident) for sources in self._sources]

    def deal(self, steps: int, capacity: int) -> Deal:
        """The next `steps` batches, and more up to `capacity` that do not count as taken."""
        decks = []
        for deck, sources in zip(self._decks, self._sources, strict=True):
            seed, count, taken = np.array([(s.seed, s.count, s.taken) for s in sources]).T
            places = np.array([seed, count, *np.divmod(taken, count)]).astype(np.uint32)
            decks.append(dataclasses.replace(deck, places=places))
            for source, before in zip(sources, taken.tolist(), strict=True):
                source.taken = before + steps * deck.batch_size  # A source may fill two places.
        return Deal(decks, capacity, self._groups, self._by_member)

    def take(self, steps: int, capacity: int) -> PyTree:
        """The same batches, looked up and stacked."""
        deal = self.deal(steps, capacity)
        if self.resident:
            return _all_batches(deal)

        def gather(sources: Sequence[Shuffled], rows: np.ndarray) -> PyTree:
            each = [
                jax.tree.map(lambda leaf, at=at: leaf[rows[:, at]], fetched(source.data))
                for at, source in enumerate(sources)
            ]
            return jax.tree.map(lambda *x: np.stack(x, 1), *each) if self._by_member else each[0]

        return self._groups.unflatten(map(gather, self._sources, fetched(_all_rows(deal))))


_all_rows = bounded_jit(Deal.rows)


@bounded_jit
def _all_batches(deal: Deal) -> PyTree:
    return jax.vmap(deal.batch)(deal.rows())


def _columns(sources: Sequence[Shuffled]) -> list[tuple[Any, ...]]:
    """For each leaf of the data, that of every member."""
    return list(zip(*(jax.tree.leaves(source.data) for source in sources), strict=True))


def _size(sources: Sequence[Shuffled]) -> float:
    """The bytes that a deck would take, or infinity if its members' data cannot be stacked."""
    columns = _columns(sources)
    if len(set(map(len, columns[0]))) > 1:
        return np.inf
    return sum(c[0].nbytes * (1 if one_and_the_same(c) else len(c)) for c in columns)


def _deck(sources: Sequence[Shuffled], with_data: bool) -> _Deck:
    columns = _columns(sources) if with_data else []
    own = tuple(not one_and_the_same(column) for column in columns)
    leaves = [stacked(c) if differs else c[0] for c, differs in zip(columns, own, strict=True)]
    data = jax.tree.unflatten(jax.tree.structure(sources[0].data), leaves) if with_data else None
    among = None
    if any(source.among is not None for source in sources):
        # As long as the data, so that another choice of rows needs no other program.
        longest = max(len(jax.tree.leaves(source.data)[0]) for source in sources)
        among = np.zeros((len(sources), longest), np.int32)
        for rows, source in zip(among, sources, strict=True):
            rows[: source.count] = np.arange(source.count) if source.among is None else source.among
    data, among = jax.device_put((data, among))
    return _Deck(data, among, None, own, sources[0].batch_size)

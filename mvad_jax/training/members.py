"""Independent training runs, such as seeds or a sweep, as one program."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.training.steps import MEMBERS, TrainStep


@functools.lru_cache(maxsize=64)
def over_members(step: TrainStep, shared_batch: bool = True) -> TrainStep:
    """`step` for stacked states. Members share a batch, or it has a first axis over them too."""
    update = jax.vmap(step.update, (0, None if shared_batch else 0))
    axes = step.batch_axes if shared_batch else (MEMBERS, *step.batch_axes)
    return TrainStep(update, jax.vmap(step.init_optimizer), axes, recorded=step.recorded)


class Part:
    """One member's part of a stacked array, which stays on its device.

    `np.asarray` reads it. The first such read fetches the parts of all members at once.
    """

    __slots__ = ("member", "shape", "whole")

    def __init__(self, whole: jax.Array, member: int, shape: tuple[int, ...]) -> None:
        self.whole, self.member, self.shape = whole, member, shape

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(np.asarray(self.whole)[self.member], dtype)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def nbytes(self) -> int:
        return self.whole.nbytes // len(self.whole)


def stack_members(states: Sequence[PyTree]) -> PyTree:
    """One state whose leaves have a first axis over members."""
    return jax.tree.map(lambda *leaves: stacked(leaves), *states)


def stacked(arrays: Sequence[Any]) -> Any:
    """The arrays along a new first axis. Parts of one whole do not leave its device."""
    members = [a.member for a in arrays if isinstance(a, Part)]
    if len(members) < len(arrays) or len({id(part.whole) for part in arrays}) > 1:
        return np.array([np.asarray(array) for array in arrays])
    whole = arrays[0].whole
    return whole if members == list(range(len(whole))) else whole[np.array(members)]


def take_member(stacked: PyTree, member: int) -> PyTree:
    """One member's part of a stacked state, as NumPy arrays."""
    return jax.tree.map(lambda leaf: np.array(np.asarray(leaf)[member]), stacked)


def split_members(stacked: PyTree, count: int, fetch: bool = True) -> list[PyTree]:
    """The first `count` members' trees, of NumPy views or, without a `fetch`, of parts."""

    def parts(leaf: Any) -> list[Any]:
        if isinstance(leaf, np.ndarray):
            return [leaf[member, ...] for member in range(count)]
        shape = leaf.shape[1:]
        return [Part(leaf, member, shape) for member in range(count)]

    leaves, structure = jax.tree.flatten(jax.device_get(stacked) if fetch else stacked)
    columns = [parts(leaf) for leaf in leaves]
    return [
        jax.tree.unflatten(structure, [column[at] for column in columns]) for at in range(count)
    ]


def fetched(tree: PyTree) -> PyTree:
    """The tree with NumPy arrays in place of each `Part` and JAX array."""
    if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(tree)):
        tree = jax.device_get(tree)  # It starts all copies before it waits for one.
    return jax.tree.map(lambda leaf: np.asarray(leaf) if isinstance(leaf, Part) else leaf, tree)


def one_and_the_same(arrays: Sequence[Any]) -> bool:
    """Whether every member holds the very same array, which then need not be stacked."""
    return not isinstance(arrays[0], Part) and all(array is arrays[0] for array in arrays)

"""Compiled work other than gradient steps, which an accelerator does for many fits at once.

A fit hands such work over with `yield from called(...)`. The calls that the fits of a sweep wait
for become one, and each fit is sent its own `Part` of the result.
"""

import collections
import functools
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
from jaxtyping import PyTree

from mvad_jax.compiling import bounded_jit
from mvad_jax.training.devices import has_room, on_accelerator
from mvad_jax.training.members import Part, one_and_the_same, split_members, stacked

# Members are taken so many at a time that their largest arrays have this size together.
_MOST_ROWS, _MOST_CELLS = 2**17, 2**24


class Call(NamedTuple):
    """A traceable `function(static, *arrays)`, of a hashable `static`. One fit runs `alone`."""

    function: Callable[..., PyTree]
    static: Any
    arrays: tuple[PyTree, ...]
    alone: Callable[..., PyTree]

    def by_itself(self) -> PyTree:
        return self.alone(self.static, *self.arrays)


Shapes = tuple[tuple[int, ...], ...]
Result = TypeVar("Result")
Calling = Generator[Call, Any, Result]


def called(
    function: Callable[..., PyTree],
    static: Any,
    *arrays: PyTree,
    alone: Callable[..., PyTree] | None = None,
) -> Calling[PyTree]:
    """The result of a `Call`. Read it with `fetched`, or pass it on to calls and batches."""
    call = Call(function, static, arrays, alone or function)
    # A CPU has no transfers to save, and one more program to compile would outweigh the calls.
    if on_accelerator():
        leaves = jax.tree.leaves(arrays)
        if _at_once(_shapes(leaves)) > 1 or any(isinstance(leaf, Part) for leaf in leaves):
            return (yield call)
    return call.by_itself()


def finished(work: Mapping[int, Any]) -> dict[int, Any]:
    """Each value or, of a generator of calls, what it returns."""
    results = {at: value for at, value in work.items() if not isinstance(value, Generator)}
    answers: dict[int, Any] = dict.fromkeys(at for at in work if at not in results)
    while answers:
        calls = {}
        for at, result in answers.items():
            try:
                calls[at] = work[at].send(result)
            except StopIteration as end:
                results[at] = end.value
        answers = answer(calls)
    return results


def answer(calls: Mapping[int, Call]) -> dict[int, PyTree]:
    """Each call's result. Those that differ only in their numbers are made as one."""
    alike: dict[Any, dict[int, list[Any]]] = collections.defaultdict(dict)
    for at, call in calls.items():
        leaves, structure = jax.tree.flatten(call.arrays)
        alike[call.function, call.static, structure, _shapes(leaves)][at] = leaves
    answers: dict[int, PyTree] = {}
    for (function, static, structure, shapes), members in alike.items():
        results = _as_one(function, static, structure, shapes, list(members.values()))
        answers |= zip(members, results or (calls[at].by_itself() for at in members), strict=True)
    return answers


def _as_one(
    function: Callable[..., PyTree],
    static: Any,
    structure: Any,
    shapes: Shapes,
    members: list[list[Any]],
) -> list[PyTree] | None:
    """None where there is nothing to stack, or no room for it."""
    count = len(members)
    part = next((leaf for leaf in members[0] if isinstance(leaf, Part)), None)
    if part is not None:  # As members stop one by one, only a few widths are compiled.
        width = min(len(part.whole), 2 ** math.ceil(math.log2(count)))
        members = members + members[-1:] * (width - count)
    columns = list(zip(*members, strict=True))
    own = tuple(isinstance(c[0], float) or not one_and_the_same(c) for c in columns)
    cells = sum(math.prod(shape) for shape, differs in zip(shapes, own, strict=True) if differs)
    if part is None and not (count > 1 and any(own) and has_room(4 * cells * count)):
        return None
    leaves = [stacked(c) if differs else c[0] for c, differs in zip(columns, own, strict=True)]
    results = _over_members(function, static, structure, own, _at_once(shapes), leaves)
    return split_members(results, count, fetch=False)


def _shapes(leaves: Sequence[Any]) -> Shapes:
    return tuple([getattr(leaf, "shape", ()) for leaf in leaves])


@functools.lru_cache(maxsize=64)
def _at_once(shapes: Shapes) -> int:
    """How many members it takes to keep the device busy."""
    rows, cells = max([1, *(shape[0] for shape in shapes if shape)]), max(map(math.prod, shapes))
    return max(min(_MOST_ROWS // rows, _MOST_CELLS // max(cells, 1)), 1)


@functools.partial(bounded_jit, static_argnums=(0, 1, 2, 3, 4))
def _over_members(
    function: Callable[..., PyTree],
    static: Any,
    structure: Any,
    own: tuple[bool, ...],
    at_once: int,
    leaves: list[Any],
) -> PyTree:
    def one_member(parts: dict[int, Any]) -> PyTree:
        arrays = structure.unflatten([parts.get(at, leaf) for at, leaf in enumerate(leaves)])
        return function(static, *arrays)

    parts = {at: leaf for at, leaf in enumerate(leaves) if own[at]}
    return jax.lax.map(one_member, parts, batch_size=at_once)

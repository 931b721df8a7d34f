"""The rows that stand for an input too large to hold."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mvad_jax.data.encoders.encoder import Source
from mvad_jax.data.notices import tell
from mvad_jax.data.streams.stream import Stream
from mvad_jax.fitting.task import Task, Whole, take_rows

_ROWS_OF_EACH_CONDITION = 128


def held_in_memory(task: Task, typed: Callable[[Any], Source]) -> Task:
    """The task itself or, if its rows are a stream, the same task on a sample of them.

    The sample has a seed of its own, so that the members of a sweep share it.
    """
    if not isinstance(stream := task.source, Stream):
        return task
    rng, size = np.random.default_rng(0), stream.sample_rows
    rows = uniform = np.sort(rng.choice(len(stream), size, replace=False))
    if (conditions := task.known.get("condition")) is not None:
        each = np.clip(size // (conditions.max() + 1), 2, _ROWS_OF_EACH_CONDITION)
        rows = _with_enough_of_each(rng, rows, conditions, each)
    if (labels := task.known.get("labels")) is not None:
        rows = _with_enough_of_each(rng, rows, labels, size // 2)
        if (kept := np.sum(labels[rows] >= 0)) < (labelled := np.sum(labels >= 0)):
            tell(f"of {labelled:,} labelled rows, memory holds {kept:,} to learn from")
    whole = Whole(stream, task.known, task.context, rows, np.isin(rows, uniform))
    known, context = take_rows((task.known, task.context), rows)
    return Task(typed(stream.read(rows)), known, context, task.details, whole)


def _with_enough_of_each(
    rng: np.random.Generator, rows: np.ndarray, codes: np.ndarray, enough: int
) -> np.ndarray:
    """`rows` and more, until each code from 0 up has `enough` of them or all that there are."""
    lacking = enough - np.bincount(codes[rows] + 1, minlength=codes.max() + 2)[1:]
    wanted = np.append(lacking > 0, False)[codes]
    wanted[rows] = False
    spare = np.flatnonzero(wanted)
    more = [rows]
    for code in np.flatnonzero(lacking > 0):
        own = spare[codes[spare] == code]
        more.append(rng.choice(own, min(len(own), lacking[code]), replace=False))
    return np.sort(np.concatenate(more))

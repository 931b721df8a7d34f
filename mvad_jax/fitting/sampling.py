"""Which rows stand for an input too large to hold, and which are held out of training."""

import math
from typing import Any, NamedTuple

import numpy as np

from mvad_jax.data.notices import tell
from mvad_jax.fitting import thresholds
from mvad_jax.numerics.sampling import some_of

_ROWS_OF_EACH_CONDITION = 128


class Annotations(NamedTuple):
    """Each row's label and condition, as `TrainingData` describes them, where they were given."""

    labels: Any = None
    condition: Any = None


def sample_rows(rows: int, size: int, known: Annotations) -> tuple[np.ndarray, np.ndarray]:
    """A sample, and which of its rows were drawn evenly and not for their label or condition.

    It has a seed of its own, so that the members of a sweep share it.
    """
    rng = np.random.default_rng(0)
    chosen = uniform = np.sort(some_of(rng, rows, size))
    if known.condition is not None:
        each = np.clip(size // (known.condition.max() + 1), 2, _ROWS_OF_EACH_CONDITION)
        chosen = _with_enough_of_each(rng, chosen, known.condition, each)
    if (labels := known.labels) is not None:
        chosen = _with_enough_of_each(rng, chosen, labels, size // 2)
        if (kept := np.sum(labels[chosen] >= 0)) < (labelled := np.sum(labels >= 0)):
            tell(f"of {labelled:,} labelled rows, memory holds {kept:,} to learn from")
    return chosen, np.isin(chosen, uniform)


def hold_out(
    rng: np.random.Generator,
    eligible: np.ndarray,
    known: Annotations,
    false_alarm_rate: float,
    lateness: np.ndarray | None = None,
    spare: float = math.inf,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, and some `eligible` ones to calibrate on.

    A known anomaly is not clean, and each condition keeps a row to train on. Rows that have a
    `lateness` are a series, where one drawn by chance would lie between its near twins; so the
    latest are held out, in their order.
    """
    clean = eligible & (True if known.labels is None else known.labels != 1)
    if known.condition is not None:
        clean[np.unique(known.condition, return_index=True)[1]] = False
    candidates = np.flatnonzero(clean)
    count = thresholds.held_out_count(len(candidates), false_alarm_rate, lateness is not None)
    if spare < math.inf:
        count = max(count, len(candidates) - int(min(spare, len(candidates) // 2 + 1)))
    if lateness is None:
        held_out = rng.permutation(candidates)[:count]
    else:
        held_out = np.sort(candidates[np.argsort(-lateness[candidates], kind="stable")[:count]])
    return np.delete(np.arange(len(eligible)), held_out), held_out


def with_followers(sampled: np.ndarray, chosen: np.ndarray, rows: int) -> np.ndarray:
    """Among all `rows`, the `chosen` of the `sampled` ones and those up to each one's next."""
    lengths = np.diff(sampled, append=rows)
    return sampled[0] + np.flatnonzero(np.isin(np.arange(len(sampled)), chosen).repeat(lengths))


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
        more.append(some_of(rng, spare[codes[spare] == code], lacking[code]))
    return np.sort(np.concatenate(more))

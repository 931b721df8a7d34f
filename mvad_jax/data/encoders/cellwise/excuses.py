"""Odd cells that a category accounts for, such as a paid loan's zero balance, or chance does."""

from typing import NamedTuple

import numpy as np

from mvad_jax.data.encoders.cellwise.scarcity import PLAINLY_ODD, SUSPECT
from mvad_jax.storable import storable

LEVELS = 257
"""More than any column has classes. The last level is that of a cell which excuses nothing."""

FEWEST_ROWS = 5

_FAULTY_SHARE, _SOUND_SHARE = 0.1, 0.8


@storable
class Excuse(NamedTuple):
    """So much of the oddness in one slot is usual where another slot has this level."""

    slot: int
    by: int
    level: int
    oddness: float


def find_excuses(oddness: np.ndarray, levels: dict[int, np.ndarray]) -> list[Excuse]:
    """The levels, of the slots that have any, in which most rows are odd in another slot."""
    suspect, excuses = oddness > SUSPECT, []
    if not levels:
        return []
    slots = np.array(list(levels))
    table = np.where(suspect[:, slots], LEVELS - 1, np.transpose(list(levels.values())))
    table += LEVELS * np.arange(len(slots))
    sizes = np.bincount(table.ravel(), minlength=LEVELS * len(slots))
    for slot in np.flatnonzero(suspect.sum(0) >= FEWEST_ROWS):
        own = table[suspect[:, slot]]
        hits = np.bincount(own.ravel(), minlength=len(sizes))
        for found in np.flatnonzero((hits >= FEWEST_ROWS) & (hits > sizes / 2)):
            at, level = divmod(int(found), LEVELS)
            if level < LEVELS - 1:
                usual = np.quantile(oddness[suspect[:, slot], slot][own[:, at] == found], 0.9)
                excuses.append(Excuse(int(slot), int(slots[at]), level, float(usual)))
    return excuses


def by_chance(oddness: np.ndarray) -> float:
    """How much every cell is excused, if columns are so many that many rows are odd in one.

    A column in which many rows are odd has a fault of its own, and is no such evidence.
    """
    scattered = np.mean(oddness > SUSPECT, 0) <= _FAULTY_SHARE
    highest = oddness.max(1, where=scattered, initial=SUSPECT)
    return min(float(np.quantile(highest, _SOUND_SHARE)), PLAINLY_ODD) - SUSPECT

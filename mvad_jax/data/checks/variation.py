"""How much the training rows varied among themselves, which a later batch may do as well."""

from typing import Any, NamedTuple, Self

import numpy as np

from mvad_jax.storable import storable

PARTS = 8

_FEWEST_PART_ROWS = 12
_DEVIATIONS = 3


@storable
class Variation(NamedTuple):
    """Of one measure of each column, such as its share of gaps."""

    rows: np.ndarray
    """How many rows it was measured on."""
    worth: np.ndarray
    """A row's worth as evidence: 1 if it is independent of its neighbours, and less if not."""
    wander: np.ndarray
    """How far, beyond chance, the share in a stretch of the rows strayed from that in all."""

    @classmethod
    def fit(cls, marks: np.ndarray, known: np.ndarray, kept: Any = None) -> Self:
        """From `(columns, shares, rows)` marks of rows in order, and the cells that are `known`.

        `kept` is the correlation from each row to the next. Without it the order means nothing.
        """
        rows, none = known.sum(-1), np.zeros(len(marks))
        if kept is None:
            return cls(rows, none + 1, none)
        # What chance could give is taken off, and the rest is that of an autoregression.
        kept = np.where(kept * np.sqrt(rows) > _DEVIATIONS, kept, 0).clip(0, 0.999)
        worth = (1 - kept) / (1 + kept)
        if marks.shape[-1] < PARTS * _FEWEST_PART_ROWS:
            return cls(rows, worth, none)
        counts, sizes = part_sums(marks), part_sums(known)[:, None]
        overall = counts.sum(-1, keepdims=True) / rows.clip(1)[:, None, None]
        chance = _DEVIATIONS * np.sqrt(overall * (1 - overall) / sizes.clip(1))
        strayed = (np.abs(counts / sizes.clip(1) - overall) - chance) * (sizes >= 5)
        # A stretch that strays beyond chance at all is taken at its word.
        return cls(rows, worth, np.where(strayed > 0, strayed + chance, 0).max((1, 2), initial=0))

    def evidence(self, sampled: Any, stands_for: float) -> np.ndarray:
        """The independent rows behind a comparison with `sampled` rows, each for so many."""
        new = sampled * np.minimum(self.worth * stands_for, 1)
        return new * self.rows / np.maximum(new + self.rows, 1)


def part_sums(marks: np.ndarray) -> np.ndarray:
    """The marks in each of `PARTS` stretches of the last axis."""
    starts = np.arange(PARTS) * marks.shape[-1] // PARTS
    return np.add.reduceat(marks, starts, -1, dtype=np.int32)


def likeness(here: np.ndarray, following: np.ndarray) -> np.ndarray:
    """For `(columns, rows)`: 1 if the next row always repeats a value, and 0 if only by chance."""
    by_chance = np.mean(here != np.roll(here, here.shape[1] // 3, 1), 1)
    return np.where(by_chance > 0, 1 - np.mean(here != following, 1) / by_chance.clip(1e-9), 0)

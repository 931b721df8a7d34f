"""Rows and keys that occur more than once, found through a 64-bit fingerprint of each."""

import functools
from typing import Any, NamedTuple, Self

import numpy as np

from mvad_jax.data.checks.findings import exceeds
from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.storable import storable

NO_KEY = np.uint64(0)

_BLOCK_CELLS = 2**16
_CROWD = 10


class Copies(NamedTuple):
    """The fingerprints that occur more than once, commonest first, and how often each does."""

    prints: np.ndarray
    counts: np.ndarray
    rows: int

    @classmethod
    def among(cls, prints: np.ndarray) -> Self:
        ordered = np.sort(prints)
        again, counts = np.unique(ordered[1:][ordered[1:] == ordered[:-1]], return_counts=True)
        order = np.argsort(-counts, kind="stable")
        return cls(again[order], counts[order] + 1, len(prints))

    @property
    def surplus(self) -> int:
        """How many rows repeat an earlier one."""
        return int(self.counts.sum()) - len(self.counts)

    @property
    def most(self) -> int:
        return int(self.counts.max(initial=1))


@storable
class Repetition(NamedTuple):
    """How often the training rows, or their keys, repeated."""

    rows: int
    surplus: int
    most: int
    chance: float
    """A bound on the chance that two of them are alike by accident."""
    density: float
    """The share of the input that they were a sample of, which shows as much of its repeats."""

    @classmethod
    def fit(cls, prints: np.ndarray, chance: float = 1.0, density: float = 1.0) -> Self:
        copies = Copies.among(prints)
        return cls(max(copies.rows, 1), copies.surplus, copies.most, chance, density)

    @property
    def share(self) -> float:
        return min(self.surplus / self.rows / self.density, 1)

    def is_exceeded_by(self, new: Copies) -> bool:
        """More rows have more chances to meet their like, so a longer batch may repeat more."""
        if not new.surplus:
            return False
        if self.surplus:
            surplus = self.surplus + 2 * np.sqrt(self.surplus) + 1
            usual, top = surplus / self.rows * max(new.rows / self.rows, 1), self.most / self.rows
        else:
            usual = 1 / self.rows + min(3 / self.rows**2, self.chance) * new.rows
            top = min(1 / self.rows, self.chance)
        usual /= self.density
        crowded = new.most >= _CROWD and exceeds(new.most / new.rows, top, new.rows, 1, 4, 0)
        return bool(crowded or exceeds(new.surplus / new.rows, usual, new.rows, floor=0))


def row_prints(table: TypedTable, whole: bool) -> np.ndarray:
    """Of the used and the watched cells. Only those of a `whole` input may rest on its codes."""
    prints = matrix_prints(table.numbers)
    others = [cell_prints(cells, whole) for cells in (*table.others, *table.watched.values())]
    return functools.reduce(combined, others, prints)


def cell_prints(cells: Any, whole: bool) -> np.ndarray:
    """Of one column, with `NO_KEY` for a gap."""
    if isinstance(cells, np.ndarray):
        return np.where(np.isnan(cells), NO_KEY, ~(cells + 0.0).astype(float).view(np.uint64))
    if whole:
        return (cells.codes + 1).astype(np.uint64)
    hashes = np.fromiter(map(hash, cells.texts.to_pylist()), np.int64, len(cells.texts))
    return cells.spread(hashes.view(np.uint64), NO_KEY)


def combined(prints: np.ndarray, more: np.ndarray) -> np.ndarray:
    """One fingerprint from two."""
    return (prints ^ (prints >> np.uint64(29))) * _weights(1) + more


def matrix_prints(matrix: np.ndarray) -> np.ndarray:
    """Of each row's bytes: a sum of their 32-bit words under random 64-bit weights."""
    prints = np.zeros(len(matrix), np.uint64)
    size = _BLOCK_CELLS // max(matrix.shape[1], 1) + 1
    for start in range(0, len(matrix) if matrix.size else 0, size):
        block = np.ascontiguousarray(matrix[start : start + size])
        words: Any = block.view(np.uint8 if block[0].nbytes % 4 else np.uint32)
        prints[start : start + size] = np.einsum("rc,c->r", words, _weights(words.shape[1]))
    return prints


@functools.lru_cache(8)
def _weights(count: int) -> np.ndarray:
    return np.random.default_rng(count).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)

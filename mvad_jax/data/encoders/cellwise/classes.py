"""A category column as a few classes, and how odd a spelling is that few rows have."""

import dataclasses
import functools
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from mvad_jax.data.encoders.categories import CategoryEncoder, keys_of
from mvad_jax.data.encoders.cellwise.scarcity import scarcity
from mvad_jax.storable import storable

if TYPE_CHECKING:
    from mvad_jax.data.columns.text import Distinct

MOST_CLASSES = 254

_CLASS_ROWS = 5
_COMMON_SHARE = 0.01
_LONGEST_TYPO = 40


class ClassReading(NamedTuple):
    """One entry for each row."""

    codes: np.ndarray
    rarity: np.ndarray
    """0 for any category that is common, or no rarer than most."""
    oddness: np.ndarray


@storable
@dataclasses.dataclass(frozen=True)
class Classes:
    """A class for each common category, then one for all the others, and one for a gap."""

    categories: CategoryEncoder
    common: int
    typo: float
    """The oddness of a rare spelling that is one letter from a common one."""

    @classmethod
    def fit(cls, cells: "Distinct") -> Self:
        categories = CategoryEncoder.fit(cells, MOST_CLASSES)
        common = min(int(np.sum(categories.counts >= _CLASS_ROWS)), MOST_CLASSES)
        classes = cls(categories, common, 0.0)
        spellings = [_shortened(key) for key in categories.keys[:common]]
        crowded = sum(
            any(classes._originals[s] != at for s in own) for at, own in enumerate(spellings)
        )
        # Among codes such as A1 and A2, one letter's difference is no sign of a slip.
        if crowded > 0.2 * common or categories.counts[:common].sum() < categories.filled / 2:
            return classes
        typos = cells.counts[classes._meant(cells, categories.ranks(cells)) >= 0].sum()
        return cls(categories, common, float(scarcity(typos, categories.filled, 0.05)))

    @property
    def size(self) -> int:
        return self.common + 2

    def read(self, cells: "Distinct") -> ClassReading:
        ranks = self.categories.ranks(cells)
        oddness = self._oddness[ranks]
        if self.typo:
            oddness = np.maximum(oddness, self.typo * (self._meant(cells, ranks) >= 0))
        return ClassReading(
            cells.spread(ranks.clip(max=self.common), self.common + 1),
            cells.spread(self._rarity[ranks], 0),
            cells.spread(oddness, 0),
        )

    def expected(self, cells: "Distinct", codes: np.ndarray) -> np.ndarray:
        """What a typo stands for, or else the category of each code, unless the cell holds it."""
        ranks = self.categories.ranks(cells)
        if self.typo:
            meant = cells.spread(self._meant(cells, ranks), -1)
            codes = np.where(meant >= 0, meant, codes)
        labels = np.array([*self.categories.labels[: self.common], None, None], object)
        return np.where(codes == cells.spread(ranks, -1), labels[-1:], labels[codes])

    def _meant(self, cells: "Distinct", ranks: np.ndarray) -> np.ndarray:
        """For each spelling that at most two rows had, the class that is one letter away, or -1."""
        meant, rare = np.full(len(ranks), -1), np.flatnonzero(self._counts[ranks] <= 2)
        for at, key in zip(rare, keys_of(cells.texts.take(rare)), strict=True):
            near = (self._originals.get(spelling) for spelling in _shortened(key))
            meant[at] = min((own for own in near if own is not None), default=-1)
        return meant

    @functools.cached_property
    def _originals(self) -> dict[str, int]:
        keys = reversed(list(enumerate(self.categories.keys[: self.common])))
        return {spelling: at for at, key in keys for spelling in _shortened(key)}

    @functools.cached_property
    def _counts(self) -> np.ndarray:
        """By rank. The last stands for every category that was seen once or never."""
        return np.append(self.categories.counts, 1).clip(1)

    @functools.cached_property
    def _rarity(self) -> np.ndarray:
        middle = np.searchsorted(np.cumsum(self.categories.counts), self.categories.filled / 2)
        usual = min(self._counts[middle], max(_COMMON_SHARE * self.categories.filled, _CLASS_ROWS))
        return np.log(usual / self._counts).clip(0, 5)

    @functools.cached_property
    def _oddness(self) -> np.ndarray:
        """By the rows whose category is as rare, as Good and Turing would estimate a new one."""
        counts, filled = self.categories.counts, self.categories.filled
        commoner = np.append(0, np.cumsum(counts))[np.searchsorted(-counts, -self._counts)]
        as_rare = filled - commoner + len(counts) / 25  # Among many, a new one is likelier.
        oddness = 0.8 * scarcity(as_rare, filled) / np.sqrt(self._counts)
        return np.where(self._counts < _CLASS_ROWS, oddness, 0)


def _shortened(key: str) -> set[str]:
    """Two spellings that differ by one letter, or by a swap of two, share one of these."""
    if len(key) > _LONGEST_TYPO:
        return {key}
    return {key, *(key[:at] + key[at + 1 :] for at in range(len(key)))}

"""Categories as features: which of the common ones a cell holds, and how rare it is."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Self

import numpy as np

from mvad_jax.storable import storable

if TYPE_CHECKING:
    import pyarrow as pa

    from mvad_jax.data.columns.text import Distinct

_MOST_INDICATORS = 16


@storable
@dataclasses.dataclass(frozen=True)
class CategoryEncoder:
    """Indicators of the commonest categories, then one feature for rarity.

    A category that is new is as rare as one seen once, so only those seen twice are kept.
    """

    keys: list[str]
    """From the commonest down."""
    counts: np.ndarray
    labels: list[str]
    """The spelling of each category that has an indicator."""
    filled: int

    @classmethod
    def fit(cls, cells: "Distinct", labelled: int = _MOST_INDICATORS) -> Self:
        keys, first, group = np.unique(keys_of(cells.texts), return_index=True, return_inverse=True)
        counts = np.bincount(group, cells.counts, len(keys))
        order = np.argsort(-counts, kind="stable")[: max(1, np.count_nonzero(counts > 1))]
        labels = cells.texts.take(first[order[:labelled]]).to_pylist()
        return cls(keys[order].tolist(), counts[order], labels, int(counts.sum()))

    @property
    def width(self) -> int:
        return len(self.labels) + 1

    def ranks(self, cells: "Distinct") -> np.ndarray:
        """Each spelling's place among the `keys`, or one past the last."""
        keys = keys_of(cells.texts)
        return np.array([self._ranks.get(key, len(self.keys)) for key in keys], int)

    def encode(self, cells: "Distinct") -> np.ndarray:
        rank = cells.spread(self.ranks(cells), -1)
        features = np.empty((len(rank), self.width), np.float32)
        features[:, :-1] = (rank[:, None] == np.arange(len(self.labels))) - self._shares
        features[:, -1] = self._rarity[rank]
        features[rank < 0] = np.nan
        return features

    def expected(self, cells: "Distinct", features: np.ndarray, blame: np.ndarray) -> np.ndarray:
        return self.decode(features)

    def decode(self, features: np.ndarray) -> np.ndarray:
        """The likeliest category."""
        chances = np.column_stack(
            [features[:, :-1] + self._shares, np.full(len(features), -np.inf)]
        )
        return np.array([*self.labels, None], object)[chances.argmax(1)]

    @functools.cached_property
    def _ranks(self) -> dict[str, int]:
        return {key: rank for rank, key in enumerate(self.keys)}

    @property
    def _shares(self) -> np.ndarray:
        return self.counts[: len(self.labels)] / max(self.filled, 1)

    @functools.cached_property
    def _rarity(self) -> np.ndarray:
        """By rank, on the scale of a deviation: a normal value this rare lies about as far out."""
        counts = np.append(self.counts, 1).clip(1)
        typical = counts[np.searchsorted(np.cumsum(self.counts), self.filled / 2)]
        return np.sqrt(1 + 2 * np.log(typical / counts).clip(0)) * 1.5 - 1.5


def keys_of(texts: "pa.Array") -> np.ndarray:
    """One key for all spellings of a category."""
    from mvad_jax.data.columns.text import category_keys

    return category_keys(texts).to_numpy(zero_copy_only=False)

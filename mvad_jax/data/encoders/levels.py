"""Fractions that many rows share, such as a tax rate, recognised however they were rounded."""

from typing import NamedTuple

import numpy as np

from mvad_jax.storable import storable

_LEAST_SHARE = 0.01
_SAME = 1e-5
_REACH = 0.05


@storable
class Levels(NamedTuple):
    """A column's common features, each with the distance within which a feature is taken for it."""

    values: np.ndarray
    reach: np.ndarray

    @classmethod
    def fit(cls, numbers: np.ndarray, features: np.ndarray) -> "Levels | None":
        """None if no fraction is common. Whole numbers survive any rounding as they are."""
        order = np.argsort(features)[: np.count_nonzero(~np.isnan(features))]
        ordered = features[order]
        with np.errstate(invalid="ignore"):
            steps = np.diff(ordered, prepend=-np.inf, append=np.inf)
        edges = np.flatnonzero(steps > _SAME)
        common = np.diff(edges) >= max(_LEAST_SHARE * len(ordered), 3)
        first, after = edges[:-1][common], edges[1:][common]
        middle = (first + after) // 2
        if (numbers[order[middle]] == np.floor(numbers[order[middle]])).all():
            return None
        reach = np.minimum(steps[first], steps[after]) / 4
        return cls(ordered[middle], reach.clip(_SAME, _REACH))

    def snap(self, features: np.ndarray) -> np.ndarray:
        nearest = np.searchsorted((self.values[1:] + self.values[:-1]) / 2, features)
        level = self.values[nearest]
        return np.where(np.abs(features - level) <= self.reach[nearest], level, features)

"""Fractions that many rows share, such as a tax rate, recognised however they were rounded."""

from typing import NamedTuple

import numpy as np

from mvad_jax.numerics.ordered import Ordered, by_columns
from mvad_jax.storable import storable

_LEAST_SHARE = 0.01
_FEWEST_ROWS = 3
_SAME = 1e-5
_REACH = 0.05


@storable
class Levels(NamedTuple):
    """A column's common features, each with the distance within which a feature is taken for it."""

    values: np.ndarray
    reach: np.ndarray

    def snap(self, features: np.ndarray) -> np.ndarray:
        nearest = np.searchsorted((self.values[1:] + self.values[:-1]) / 2, features)
        level = self.values[nearest]
        return np.where(np.abs(features - level) <= self.reach[nearest], level, features)


def fit_levels(numbers: np.ndarray, features: np.ndarray) -> dict[int, Levels]:
    """Of the columns in which a fraction is common. Whole numbers survive any rounding."""

    def fit(own: slice) -> dict[int, Levels]:
        found = _levels(numbers[:, own], features[:, own])
        return {own.start + at: levels for at, levels in found.items()}

    return {at: own for part in by_columns(fit, numbers.shape) for at, own in part.items()}


def _levels(numbers: np.ndarray, features: np.ndarray) -> dict[int, Levels]:
    ordered = Ordered.of(features)
    runs = ordered.runs(_FEWEST_ROWS, _SAME)
    runs = runs.take(runs.counts >= _LEAST_SHARE * ordered.sizes[runs.columns])
    columns, first, counts = runs
    if not columns.size:
        return {}

    def step_to(places: np.ndarray) -> np.ndarray:
        steps = ordered.at(places, columns).astype(float) - ordered.at(places - 1, columns)
        return np.where((places > 0) & (places < ordered.sizes[columns]), steps, np.inf)

    middle = first + counts // 2
    values, held = ordered.at(middle, columns), Ordered.of(numbers).at(middle, columns)
    reach = (np.minimum(step_to(first), step_to(first + counts)) / 4).clip(_SAME, _REACH)
    fractional = np.unique(columns[held != np.floor(held)])
    return {at: Levels(values[own], reach[own]) for at, own in runs.of_columns(fractional)}

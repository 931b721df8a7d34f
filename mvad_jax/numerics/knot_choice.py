"""Choosing which of each column's values are its knots, on the host."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mvad_jax.numerics.knots import KNOTS, SPARE
from mvad_jax.numerics.ordered import Ordered, Runs, by_columns

_ROUNDING = 1e-3
_SCORE_RANGE, _SCORE_ROUNDING = 100, 1e-5


class Choice(NamedTuple):
    """The runs that are knots, the places that they fill in the tables, and the knots."""

    kept: np.ndarray
    filled: np.ndarray
    knots: np.ndarray

    @classmethod
    def of(cls, ordered: Ordered, runs: Runs, scores: np.ndarray, common: np.ndarray) -> "Choice":
        """The first runs of each column among `common`, and others evenly spaced by `scores`."""
        width = len(ordered.sizes)
        bounds = runs.bounds(width)
        chosen = np.repeat(np.diff(bounds) < KNOTS, np.diff(bounds))
        common = common[runs.take(common).earlier(np.ones_like(common)) < KNOTS // 2]
        chosen[common] = True

        crowded = np.flatnonzero(np.diff(bounds) >= KNOTS)
        spaces = KNOTS - 2 - np.bincount(runs.columns[common], minlength=width)[crowded, None]
        rising = scores + _SCORE_RANGE * runs.columns  # So that one search serves all columns.
        low, high = rising[bounds[crowded], None], rising[bounds[crowded + 1] - 1, None]
        targets = np.minimum(low + np.arange(KNOTS - 1) * ((high - low) / spaces), high)
        chosen[np.searchsorted(rising, targets - _SCORE_ROUNDING)] = True

        kept = np.flatnonzero(chosen)
        own = runs.take(kept)
        filled = np.arange(KNOTS) < np.diff(own.bounds(width))[:, None]
        return cls(kept, filled, _padded(filled, ordered.at(own.starts, own.columns), SPARE))

    def table(self, values: np.ndarray, filler: Any) -> np.ndarray:
        """Of a value for each run, those of the knots, and after them each column's `filler`."""
        return _padded(self.filled, values[self.kept], filler)

    @property
    def tolerance(self) -> np.ndarray:
        """How near a standardised value must lie to a knot to be it, but for rounding."""
        return np.diff(self.knots).min(1, where=self.filled[:, 1:], initial=4 * _ROUNDING) / 4


def fit_tables(
    fit: Callable[[Ordered], Sequence[np.ndarray]], values: np.ndarray, observed: np.ndarray
) -> list[np.ndarray]:
    """The tables that `fit` makes of the observed cells. A column with none holds one zero."""

    def fit_some(own: slice) -> list[np.ndarray]:
        cells, sizes = Ordered.of(np.where(observed[:, own], values[:, own], np.nan))
        cells[sizes == 0, 0] = 0
        return [table.astype(np.float32) for table in fit(Ordered(cells, sizes.clip(1)))]

    return [*map(np.concatenate, zip(*by_columns(fit_some, values.shape), strict=True))]


def commonest(runs: Runs, eligible: np.ndarray) -> np.ndarray:
    """The places of the `eligible` runs: by column, then from the longest down, then by value."""
    places = np.flatnonzero(eligible)
    columns, counts = runs.columns[places], runs.counts[places]
    return places[np.argsort(columns * counts.max(initial=0) - counts, kind="stable")]


def _padded(filled: np.ndarray, values: np.ndarray, filler: Any) -> np.ndarray:
    table = np.full(filled.shape, np.reshape(filler, (-1, 1)), float)
    table[filled] = values
    return table

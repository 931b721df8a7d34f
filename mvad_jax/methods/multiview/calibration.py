"""Measurements of different views on one scale, whichever of them a row has."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from mvad_jax.numerics.spreads import median_and_spread
from mvad_jax.storable import storable

TYPICAL_LIMIT = 2.5
_FEWEST_ROWS = 5
_SMALLEST_SPREAD = 1e-3

Entries = Float[Any, "..."]
Known = Bool[Any, "..."]


@storable
class ViewCalibration(NamedTuple):
    """How the entries of one part of the score behave on typical training rows."""

    median: Entries
    spread: Entries
    correlation: Float[Any, "entries entries"]
    usable: Known
    """False for an entry that training hardly saw, such as two views that never meet."""


def fit_calibration(values: Entries, known: Known) -> ViewCalibration:
    """Fit on rows of entries, of which only the `known` ones count."""
    shape = values.shape[1:]
    values, known = values.reshape(len(values), -1), known.reshape(len(known), -1)
    usable = known.sum(0) >= min(_FEWEST_ROWS, len(known))
    known = known & usable
    columns = [v[k] if k.any() else v[:1] for v, k in zip(values.T, known.T, strict=True)]
    median, spread = np.array([_location_and_spread(column) for column in columns], np.float32).T
    z = np.where(known, (values - median) / spread, 0)
    typical = z.sum(1) <= TYPICAL_LIMIT * known.sum(1)
    z = z[typical].clip(-2 * TYPICAL_LIMIT, 2 * TYPICAL_LIMIT)
    z /= np.maximum(np.linalg.norm(z, axis=0), 1e-6)
    correlation = z.T @ z
    np.fill_diagonal(correlation, 1)
    return ViewCalibration(
        median.reshape(shape),
        spread.reshape(shape),
        correlation.astype(np.float32),
        usable.reshape(shape),
    )


def standardized(calibration: ViewCalibration, values: Entries, known: Known) -> Entries:
    """Entries in robust standard deviations; zero where unknown. For one row, or a NumPy batch."""
    return (values - calibration.median) / calibration.spread * (known & calibration.usable)


def pooled(calibration: ViewCalibration, values: Entries, known: Known) -> Entries:
    """A row's level: the sum of its standardised entries, over that sum's standard deviation."""
    flat = (*values.shape[: values.ndim - calibration.median.ndim], calibration.median.size)
    used = (known & calibration.usable).reshape(flat).astype(np.float32)
    variance = (used @ calibration.correlation * used).sum(-1)
    return standardized(calibration, values, known).reshape(flat).sum(-1) / variance.clip(1) ** 0.5


def _location_and_spread(values: Float[np.ndarray, " n"]) -> tuple[float, float]:
    median, spread = median_and_spread(values)
    # Where many rows tie, the median deviation is zero and a wider quantile stands in.
    return median, max(spread, np.quantile(np.abs(values - median), 0.75) / 2, _SMALLEST_SPREAD)

"""The range beyond which a date, a year or a serial number is wild, however late its row."""

from typing import NamedTuple

import numpy as np

from mvad_jax.data.columns.cycles import PERIODS
from mvad_jax.storable import storable

_EARLY_YEARS, _LATE_YEARS = 10, 40
_SERIAL_GROWTH = 1000
_CORE = (0.1, 0.9)


@storable
class Fence(NamedTuple):
    """The lowest and highest values that are not wild, and a typical one."""

    low: float
    high: float
    typical: float

    @classmethod
    def of_times(cls, values: np.ndarray, year: float = PERIODS["year"]) -> "Fence":
        """Around moments that are measured in units of which a year has so many."""
        values = _ordered(values)
        span = np.ptp(nearest_quantiles(values, _CORE))
        return _around(values, *(max(span, n * year) for n in (_EARLY_YEARS, _LATE_YEARS)))

    @classmethod
    def of_serials(cls, values: np.ndarray) -> "Fence":
        """Around numbers that may count on for long, or start again from zero."""
        values = _ordered(values)
        low, high = nearest_quantiles(values, _CORE)
        size = max(abs(low), abs(high), 1)
        return _around(values, size, max(_SERIAL_GROWTH * (high - low), 9 * size))

    def excess(self, values: np.ndarray) -> np.ndarray:
        """0 inside the fence and for a gap. Outside, from 1 up with the distance's logarithm."""
        beyond = np.fmax(np.fmax(self.low - values, values - self.high), 0).clip(max=1e300)
        return np.where(beyond > 0, 1 + np.log1p(beyond / max(self.high - self.low, 1)), 0)

    def inside(self, values: np.ndarray) -> np.ndarray:
        """The values, with NaN for those that are wild."""
        return np.where((values >= self.low) & (values <= self.high), values, np.nan)


def nearest_quantiles(ordered: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """Of sorted values. `np.quantile` takes so long to start that it tells on a wide table."""
    return ordered[[round(share * (len(ordered) - 1)) for share in shares]]


def _ordered(values: np.ndarray) -> np.ndarray:
    values = values[np.isfinite(values)]
    return np.sort(values) if values.size else np.zeros(1)


def _around(ordered: np.ndarray, below: float, above: float) -> Fence:
    """So far below and above the values that no longer a step parts from the middle one."""
    steps, middle = np.diff(ordered), len(ordered) // 2
    first = np.flatnonzero(steps[:middle] > below).max(initial=-1) + 1
    last = middle + np.flatnonzero(steps[middle:] > above).min(initial=len(steps) - middle)
    return Fence(*map(float, (ordered[first] - below, ordered[last] + above, ordered[middle])))

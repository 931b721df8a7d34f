"""Numbers of any size to well-behaved float32 features."""

import dataclasses
from typing import Self

import numpy as np

from mvad_jax.storable import storable

KNEE = 5.0
"""Features are linear up to this many typical deviations, and logarithmic beyond."""
LIMIT = 2 * KNEE
"""The bulk of a training column stays within this bound."""

_SAMPLE_ROWS = 20_000
_BLOCK_CELLS = 2**15
_GAP = 10
_CROWD_ROWS = 10
_HUGE = 1e300


@storable
@dataclasses.dataclass(frozen=True)
class Scaling:
    """Each column's median, typical deviation, and how hard its tail is compressed."""

    centre: np.ndarray
    scale: np.ndarray
    stretch: np.ndarray

    @classmethod
    def fit(cls, numbers: np.ndarray) -> Self:
        """Measure `(rows, columns)` numbers, passing over gaps and values far beyond the bulk."""
        if len(numbers) > _SAMPLE_ROWS:
            numbers = numbers[np.random.default_rng(0).choice(len(numbers), _SAMPLE_ROWS, False)]
        measures = [_measure(column) for column in np.ascontiguousarray(numbers.T)]
        return cls(*np.array(measures, float).reshape(-1, 3).T.copy())

    def apply(self, numbers: np.ndarray) -> np.ndarray:
        """Centre in float64, so that 1.7e9 and 1.7e9 + 1 stay apart, and only then cast."""
        features = np.empty(numbers.shape, np.float32)
        block = _BLOCK_CELLS // max(numbers.shape[1], 1) + 1
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(numbers), block):
                z = np.subtract(numbers[start : start + block], self.centre, order="C")
                z /= self.scale
                far = (np.abs(z).ravel() > KNEE).nonzero()[0]
                if far.size:
                    tail, stretch = z.flat[far], self.stretch[far % z.shape[1]]
                    decades = np.log(np.minimum(np.abs(tail), _HUGE) / KNEE)
                    z.flat[far] = np.copysign(KNEE * (1 + decades / stretch), tail)
                features[start : start + block] = z
        return features

    def invert(self, features: np.ndarray) -> np.ndarray:
        """The numbers that these features stand for."""
        size = np.abs(features, dtype=float)
        with np.errstate(over="ignore", invalid="ignore"):
            z = np.where(size > KNEE, KNEE * np.exp((size / KNEE - 1) * self.stretch), size)
            return self.centre + np.copysign(z, features) * self.scale


def _measure(column: np.ndarray) -> tuple[float, float, float]:
    values = np.sort(column[np.isfinite(column)]).astype(float, copy=False).clip(-_HUGE, _HUGE)
    if not values.size:
        return 0.0, np.inf, 1.0  # Nothing to compare with, so no later value is odd.
    centre = (values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2
    deviations = np.sort(np.abs(values - centre))
    bulk = _bulk(deviations)
    if bulk[-1] <= 1e-14 * abs(centre):
        return centre, abs(centre) / 10 or 1.0, 1.0
    # For normal data this is the standard deviation, but tails inflate it far less.
    scale = np.sqrt(np.pi / 2) * bulk.mean()
    # A far value that many rows share, such as a code 999, sets no scale but is not wild either.
    crowd = deviations[-min(max(_CROWD_ROWS, len(values) // 200), len(values))]
    return centre, scale, max(1.0, np.log(max(bulk[-1], crowd)) - np.log(scale * KNEE))


def _bulk(deviations: np.ndarray) -> np.ndarray:
    """Sorted deviations up to the first tenfold jump among the largest fifth of those not zero."""
    start = len(deviations) - np.count_nonzero(deviations) // 5 - 1
    tail = deviations[start:]
    jumps = np.flatnonzero(tail[1:] > _GAP * tail[:-1])
    return deviations[: start + jumps[0] + 1] if jumps.size else deviations

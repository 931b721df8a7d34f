"""Numbers of any size to well-behaved float32 features."""

import dataclasses
from typing import Self

import numpy as np

from mvad_jax.cores import stretches
from mvad_jax.numerics.ordered import Ordered, by_columns, cells_where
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
        return cls(*np.hstack(by_columns(lambda own: _measures(numbers[:, own]), numbers.shape)))

    def apply(self, numbers: np.ndarray) -> np.ndarray:
        """Centre in float64, so that 1.7e9 and 1.7e9 + 1 stay apart, and only then cast."""
        features = np.empty(numbers.shape, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in stretches(len(numbers), numbers.shape[1], _BLOCK_CELLS):
                z = np.subtract(numbers[rows], self.centre, order="C")
                z /= self.scale
                features[rows] = z
                if (far := np.abs(features[rows]) >= KNEE).any():
                    places = cells_where(far)
                    decades = np.log(np.minimum(np.abs(z[places]), _HUGE) / KNEE)
                    sizes = KNEE * (1 + decades / self.stretch[places[1]])
                    features[rows][places] = np.copysign(sizes, z[places])
        return features

    def invert(self, features: np.ndarray) -> np.ndarray:
        """The numbers that these features stand for."""
        size = np.abs(features, dtype=float)
        with np.errstate(over="ignore", invalid="ignore"):
            z = np.where(size > KNEE, KNEE * np.exp((size / KNEE - 1) * self.stretch), size)
            return self.centre + np.copysign(z, features) * self.scale


def _measures(numbers: np.ndarray) -> np.ndarray:
    """The fields of `Scaling`, as `(3, columns)`."""
    values = Ordered.of(np.where(np.isfinite(numbers), numbers, np.nan)).clipped(_HUGE)
    centre, count = values.median(), values.sizes
    deviations = Ordered.of(np.abs(values.cells.T - centre))
    bulk = _bulk_sizes(deviations)
    reach = deviations.at(bulk - 1)
    inside = np.arange(deviations.cells.shape[1]) < bulk[:, None]
    # For normal data this is the standard deviation, but tails inflate it far less.
    scale = np.sqrt(np.pi / 2) * (deviations.cells.sum(1, where=inside) / bulk.clip(1))
    # A far value that many rows share, such as a code 999, sets no scale but is not wild either.
    crowd = deviations.at(count - np.maximum(_CROWD_ROWS, count // 200))
    with np.errstate(divide="ignore", invalid="ignore"):
        stretch = np.maximum(np.log(np.maximum(reach, crowd)) - np.log(scale * KNEE), 1)
    measures = np.array([centre, scale, stretch])
    constant = reach <= 1e-14 * np.abs(centre)
    tenth = np.abs(centre[constant]) / 10
    measures[1, constant], measures[2, constant] = np.where(tenth > 0, tenth, 1), 1
    measures.T[count == 0] = 0, np.inf, 1  # Nothing to compare with, so no later value is odd.
    return measures


def _bulk_sizes(deviations: Ordered) -> np.ndarray:
    """How many come before the first tenfold jump among the largest fifth of those not zero."""
    cells, sizes = deviations.cells, deviations.sizes.copy()
    columns, places = cells_where(cells[:, 1:] > _GAP * cells[:, :-1])
    late = places >= (sizes - (cells > 0).sum(1) // 5 - 1)[columns]
    np.minimum.at(sizes, columns[late], places[late] + 1)
    return sizes

"""Generated images whose factors are known, and how well a code keeps those factors apart."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

SIDE = 16
LEVELS = {"x": 8, "y": 8, "size": 4, "brightness": 4}
# Each shape is the unit ball of a norm.
SHAPES = {"diamond": 1, "disc": 2, "square": np.inf}

_CODE_BINS = 20


class Sprites(NamedTuple):
    images: np.ndarray
    shapes: np.ndarray
    factors: pd.DataFrame


def sprites() -> Sprites:
    """One image for each shape and combination of the factors, which are thus independent."""
    grid = pd.MultiIndex.from_product([SHAPES, *map(range, LEVELS.values())])
    factors = grid.to_frame(index=False, name=["shape", *LEVELS])
    shapes = factors.pop("shape").to_numpy()
    pixels = np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE)))
    images = []
    for shape, (x, y, size, brightness) in zip(shapes, factors.to_numpy(), strict=True):
        distance = np.linalg.norm(pixels - (4 + x, 4 + y), SHAPES[shape], axis=2)
        images.append((2.5 + 0.7 * size - distance).clip(0, 1) * (0.4 + 0.2 * brightness))
    return Sprites(np.uint8(255 * np.stack(images)), shapes, factors)


def information(codes: np.ndarray, data: Sprites) -> pd.DataFrame:
    """The share of each factor's entropy that each dimension of the code holds, given the shape."""

    def share(values: np.ndarray, levels: np.ndarray) -> float:
        bins = np.digitize(values, np.histogram_bin_edges(values, _CODE_BINS)[1:-1])
        return mutual_info_score(bins, levels) / entropy(np.bincount(levels))

    groups = [data.shapes == shape for shape in SHAPES]
    return pd.DataFrame(
        {
            name: [np.mean([share(z[g], levels.to_numpy()[g]) for g in groups]) for z in codes.T]
            for name, levels in data.factors.items()
        }
    )


def mutual_information_gap(shares: pd.DataFrame) -> float:
    """MIG (Chen et al. 2018): the mean lead of each factor's best dimension over its second.

    >>> mutual_information_gap(pd.DataFrame({"x": [1, 0, 0.25], "y": [0.5, 0.5, 0]}))
    0.375
    """
    second, best = np.sort(shares, axis=0)[-2:]
    return float(np.mean(best - second))

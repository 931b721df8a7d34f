"""The parts of a photograph that bear the blame for its score."""

import dataclasses
from typing import Self

import numpy as np

_EDGE_SHARE = 0.3
"""A region reaches as far as the blame stays above this share of its peak."""

_PLACES = (
    ("upper left", "top", "upper right"),
    ("left", "centre", "right"),
    ("lower left", "bottom", "lower right"),
)


@dataclasses.dataclass(frozen=True)
class Region:
    """A box in the pixels of the upright photograph, counted from its upper left corner."""

    left: int
    top: int
    right: int
    bottom: int
    place: str

    @classmethod
    def around(cls, patches: np.ndarray, size: np.ndarray) -> Self:
        """The box around the marked patches of a photograph of this height and width."""
        places = np.argwhere(patches)
        corners = np.array([places.min(0), places.max(0) + 1]) / patches.shape
        (top, left), (bottom, right) = (corners * size).round().astype(int).tolist()
        row, column = (3 * corners.mean(0)).astype(int)
        return cls(left, top, right, bottom, _PLACES[row][column])

    def __str__(self) -> str:
        return f"the {self.place} (x {self.left} to {self.right}, y {self.top} to {self.bottom})"


def regions_of(blame: np.ndarray, size: np.ndarray, count: int) -> tuple[list[Region], np.ndarray]:
    """Regions around the highest peaks of a grid of patches, and the blame in each.

    A broad, faint region is given no more blame than a higher peak before it.
    """
    from scipy import ndimage

    found, free, touching = [], np.ones(blame.shape, bool), np.ones((3, 3))
    for _ in range(count):
        # The slopes of a peak that has been named are no news.
        apart = ~ndimage.binary_dilation(~free, touching)
        left = np.where(apart if apart.any() else free, blame, -1)
        peak = np.unravel_index(left.argmax(), left.shape)
        islands, _ = ndimage.label(left >= _EDGE_SHARE * left[peak], touching)
        patches = islands == islands[peak]
        found.append((Region.around(patches, size), float(blame[patches & free].sum())))
        free &= ~patches
    return [region for region, _ in found], np.minimum.accumulate([share for _, share in found])

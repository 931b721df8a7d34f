"""Images that are still in their files, and which images count as photographs."""

import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

SMALL_SIDE = 64
"""The longest side of the images on which networks are trained from scratch."""

_LEAST_PHOTOGRAPH_SIDE = 28


@dataclasses.dataclass(frozen=True)
class ImageFiles:
    """Each image's file, its page if the file has several and else -1, and its height and width."""

    paths: np.ndarray
    pages: np.ndarray
    sizes: np.ndarray
    ndim = 4  # As their pixels will have.

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.paths[rows], self.pages[rows], self.sizes[rows])

    take = __getitem__

    @property
    def names(self) -> list[str]:
        pairs = zip(self.paths, self.pages, strict=True)
        return [path if page < 0 else f"{path}[{page}]" for path, page in pairs]

    @property
    def columns(self) -> dict[str, np.ndarray]:
        folders = [Path(path).parent.name for path in self.paths]
        return {"file": np.array(self.names), "folder": np.array(folders)}

    def fingerprints(self) -> np.ndarray:
        """Equal for copies of one file."""

        @functools.cache
        def of_file(path: str) -> int:
            with Path(path).open("rb") as file:
                return int.from_bytes(hashlib.file_digest(file, "sha256").digest()[:7])

        return (np.array([*map(of_file, self.paths)], int) + self.pages).astype(np.uint64)


class PhotoShape(tuple[int, ...]):
    """Asks that image files stay undecoded, since a pretrained network reads them one by one.

    Other images of mixed sizes are brought to it. An empty one, in training, concerns only images
    that are large enough to be photographs.
    """


def is_photograph(size: Sequence[int]) -> bool:
    """Whether an image of this height and width has more to show than a small network sees.

    >>> is_photograph((28, 28)), is_photograph((60, 900)), is_photograph((8, 900))
    (False, True, False)
    """
    return min(size) >= _LEAST_PHOTOGRAPH_SIDE and size[0] * size[1] > SMALL_SIDE**2


def sizes_of(images: ImageFiles | np.ndarray) -> np.ndarray:
    """The height and width of each."""
    if isinstance(images, ImageFiles):
        return images.sizes
    return np.broadcast_to(images.shape[1:3], (len(images), 2))


def typical_size(sizes: np.ndarray) -> tuple[int, int]:
    """A height and a width that few exceed, since stretching loses less than shrinking does.

    >>> typical_size(np.array([[100, 400]] * 6 + [[300, 200]] * 3 + [[900, 900]]))
    (300, 400)
    """
    height, width = np.quantile(sizes, 0.9, axis=0, method="lower").tolist()
    return height, width

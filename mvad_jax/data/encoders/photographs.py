"""Photographs as what a pretrained network makes of each of their patches."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, Self

import numpy as np

from mvad_jax.cores import usable_cores
from mvad_jax.data.encoders.encoder import Reasons
from mvad_jax.data.encoders.images import ImageEncoder, WithoutColumns, read_images
from mvad_jax.data.encoders.regions import regions_of
from mvad_jax.data.notices import listed, tell
from mvad_jax.data.pictures import SMALL_SIDE, ImageFiles, PhotoShape, sizes_of, typical_size
from mvad_jax.data.table import Dataset
from mvad_jax.storable import storable

FITTED_PHOTOGRAPHS = 20
"""An encoder learns from so many."""

_FEWEST_PATCHES, _MOST_PATCHES = 256, 784
_MOST_SHRINKING = 2
_OTHER_SHAPE = 2
_MOST_THREADS = 8
_QUIET_SECONDS = 3


class Backbone(Protocol):
    """A network that takes a batch of `(height, width, 3)` pixels from 0 to 1."""

    @property
    def patch_side(self) -> int: ...

    @property
    def batch_size(self) -> int: ...

    def tokens(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The class tokens and the patch tokens."""

    def reduced(self, patch_tokens: np.ndarray) -> Self:
        """The backbone whose `features` keep most of what tells these tokens apart."""

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """As `(images, rows, columns, blocks, width)`."""

    def feature_shape(self) -> tuple[int, int]:
        """The last two of those."""


@dataclasses.dataclass
class Photographs:
    """Image files or an array of images, at their own size."""

    images: ImageFiles | np.ndarray
    encoded: tuple[Any, np.ndarray] | None = None
    """An encoder and its features of them, which spares reasons and maps a second pass."""

    @classmethod
    def of(cls, data: Any) -> "Photographs":
        if isinstance(data, Photographs):
            return data
        images = data.inputs if isinstance(data, Dataset) else data
        if isinstance(images, ImageFiles):
            return cls(images)
        if (images := read_images(images)).shape[3] > 4:
            raise ValueError(
                "photographs are grey or RGB, with the channels last, but these have the shape "
                f"{images.shape[1:]}; RDA takes any number of channels"
            )
        return cls(images)

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(
            self.images[rows], self.encoded and (self.encoded[0], self.encoded[1][rows])
        )

    @property
    def sizes(self) -> np.ndarray:
        return sizes_of(self.images)

    @property
    def names(self) -> list[str]:
        if isinstance(self.images, ImageFiles):
            return self.images.names
        return [f"image {at}" for at in range(len(self))]

    def at(self, shape: tuple[int, ...]) -> Dataset:
        """Brought to a height, a width and three channels. Bilinear would blur fine cracks."""
        from mvad_jax.data.files.images import decoded, to_one_shape

        if isinstance(self.images, ImageFiles):
            return decoded(self.images, shape, sharp=True)
        return Dataset(to_one_shape(list(self.images), shape, sharp=True), {})


@storable
@dataclasses.dataclass(frozen=True)
class PhotoEncoder(WithoutColumns):
    """Brings each photograph to one grid of patches, and hands it to the `backbone`."""

    pixels: ImageEncoder
    backbone: Any
    least_area: int
    """Of the training photographs, in pixels, but for a few."""
    aspects: tuple[float, float]
    """Of the training photographs: the lowest and highest ratio of height to width."""
    progress: bool = True

    @classmethod
    def fit(
        cls, photos: Photographs, backbone: Backbone, patches: int | None, progress: bool = True
    ) -> Self:
        """`patches` is about how many a photograph gets. Unset, it follows their size."""
        (heights, widths), side = photos.sizes.T, backbone.patch_side
        rows, columns = grid_for(typical_size(photos.sizes), side, patches)
        some = _some(photos).at((rows * side, columns * side, 3))
        aspects = float((heights / widths).min()), float((heights / widths).max())
        area = int(np.quantile(heights * widths, 0.05))
        return cls(ImageEncoder.fit(some.inputs), backbone, area, aspects, progress)

    def reduced(self, photos: Photographs) -> Self:
        """The encoder whose backbone has learnt which features matter in these photographs."""
        tokens = self.map(lambda pixels: self.backbone.tokens(pixels)[1], _some(photos))
        return dataclasses.replace(self, backbone=self.backbone.reduced(np.stack([*tokens])))

    @property
    def file_shape(self) -> PhotoShape:
        return PhotoShape(self.pixels.shape)

    def read(self, data: Any) -> Photographs:
        return Photographs.of(data)

    def _check_sizes(self, photos: Photographs) -> None:
        (heights, widths), (lowest, highest) = photos.sizes.T, self.aspects
        tiny = np.flatnonzero(heights * widths <= min(SMALL_SIDE**2, self.least_area / 4))
        if tiny.size:
            names = listed(np.array(photos.names)[tiny], most=3)
            raise ValueError(
                f"too small to compare with the photographs of training: {names}, the first with "
                f"{widths[tiny[0]]} by {heights[tiny[0]]} pixels. Give the originals"
            )
        aspects = heights / widths
        if (odd := (aspects < lowest / _OTHER_SHAPE) | (aspects > highest * _OTHER_SHAPE)).any():
            names = listed(np.array(photos.names)[odd], most=3)
            tell(f"stretched, being of another shape than any photograph in training: {names}")

    def encode(self, photos: Photographs) -> np.ndarray:
        if photos.encoded is None or photos.encoded[0] is not self:
            self._check_sizes(photos)
            grid = (side // self.backbone.patch_side for side in self.pixels.shape[:2])
            features = np.empty((len(photos), *grid, *self.backbone.feature_shape()), np.float32)
            for at, own in enumerate(self.map(self.backbone.features, photos)):
                features[at] = own
            photos.encoded = self, features
        return photos.encoded[1]

    def map(self, job: Callable[[np.ndarray], Any], photos: Photographs) -> Iterator[np.ndarray]:
        """What `job` makes of each photograph's pixels. One thread decodes while others compute."""
        from tqdm import tqdm

        if not len(photos):
            return
        size = self.backbone.batch_size

        def batch(start: int) -> np.ndarray:
            some = Photographs(photos.images[start : start + size])
            return job(self.scaled(some, self.pixels.shape))

        shown = {"disable": None if self.progress else True, "delay": _QUIET_SECONDS}
        pool = ThreadPoolExecutor(min(usable_cores() + 1, _MOST_THREADS))
        try:
            with tqdm(total=len(photos), unit="photo", leave=False, **shown) as bar:
                yield from batch(0)  # Before the others, so that it compiles once.
                for results in pool.map(batch, range(size, len(photos), size)):
                    bar.update(len(results))
                    yield from results
        finally:
            pool.shutdown(cancel_futures=True)

    def scaled(self, photos: Photographs, shape: tuple[int, ...]) -> np.ndarray:
        """Their pixels at a height, a width and three channels, from 0 to 1."""
        pixels = dataclasses.replace(self.pixels, shape=shape)
        images = photos.at(pixels.file_shape)
        measured = images.inputs.dtype.kind == "f"
        if isinstance(photos.images, ImageFiles) and measured and pixels.dtype == "uint8":
            raise ValueError(
                f"{photos.names[0]} holds measurements, which have no scale in common with the "
                "grey levels or colours of training"
            )
        values = pixels.encode(pixels.read(images)).clip(0, 1)
        if (missing := np.isnan(values)).any():
            for image, gaps in zip(values, missing, strict=True):
                image[gaps] = 0 if gaps.all() else np.median(image[~gaps])
        return values

    def picture(self, photos: Photographs, at: int, longest_side: int) -> np.ndarray:
        """One of them to look at, in its own proportions."""
        size = photos.sizes[at] * min(longest_side / photos.sizes[at].max(), 1)
        shape = (*(max(round(side), 1) for side in size), 3)
        return self.scaled(Photographs(photos.images[[at]]), shape)[0]

    def maps(self, blame: np.ndarray) -> np.ndarray:
        """The blame of each patch, shared out smoothly among the pixels."""
        return np.array(
            [_shares(own.sum((2, 3)), self.pixels.shape[:2]) for own in blame], np.float32
        ).reshape(len(blame), *self.pixels.shape[:2])

    def describe(
        self, photos: Photographs, blame: np.ndarray, expected: np.ndarray, top: int
    ) -> Reasons:
        """The regions with the most blame, in the pixels of each photograph."""
        top = min(top, math.prod(blame.shape[1:3]))
        regions, shares = np.empty((len(photos), top), object), np.empty((len(photos), top))
        for at, (own, size) in enumerate(zip(blame.sum((3, 4)), photos.sizes, strict=True)):
            regions[at], shares[at] = regions_of(own, size, top)
        no_value = np.full(shares.shape, np.nan)
        return Reasons(regions, no_value, no_value, shares)


def grid_for(size: tuple[int, int], patch_side: int, patches: int | None) -> tuple[int, int]:
    """Rows and columns of patches in the proportions of a photograph of this height and width.

    Unless their number is given, a side shrinks by half at most, as far as that is affordable.

    >>> grid_for((300, 300), 14, None), grid_for((100, 1600), 14, None)
    ((16, 16), (4, 64))
    """
    halved = math.prod(size) / (_MOST_SHRINKING * patch_side) ** 2
    count = patches or min(max(halved, _FEWEST_PATCHES), _MOST_PATCHES)
    fewer = max(round(math.sqrt(count * min(size) / max(size))), 1)
    more = min(round(fewer * max(size) / min(size)), round(1.1 * count / fewer))
    return (fewer, more) if size[0] <= size[1] else (more, fewer)


def _some(photos: Photographs) -> Photographs:
    spread = np.linspace(0, len(photos) - 1, min(FITTED_PHOTOGRAPHS, len(photos)))
    return photos[spread.round().astype(int)]


def _shares(blame: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    from mvad_jax.data.files.pixels import Target, resized

    enlarged = resized(blame[..., None], Target(size[0], size[1]))[..., 0]
    return enlarged / max(enlarged.sum(), 1e-30)

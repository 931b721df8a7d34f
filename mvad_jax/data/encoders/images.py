"""Arrays of images as features."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mvad_jax.data.encoders.encoder import Reasons, largest
from mvad_jax.data.encoders.scaling import Scaling
from mvad_jax.data.pictures import ImageFiles
from mvad_jax.data.table import ByteShape, Dataset
from mvad_jax.storable import storable

_SAMPLE_PIXELS = 1_000_000
_DIM_BYTE = 64
_BYTE_CEILING = 512
_UNIT_CEILING = 2
"""Float images that stay below this are taken to run from 0 to 1, overshoot and all."""


def read_images(data: Any) -> np.ndarray:
    """Images as `(n, height, width, channels)`."""
    if isinstance(data, list | tuple) and len(shapes := {np.shape(image) for image in data}) > 1:
        raise ValueError(f"images must have one shape, not {sorted(shapes)}")
    images = np.asarray(data)
    if images.ndim not in (3, 4) or images.dtype.kind not in "biuf" or 0 in images.shape[1:]:
        raise ValueError(
            "expected numbers of shape (n, height, width) or (n, height, width, channels), "
            f"but got {images.dtype} of shape {images.shape}"
        )
    return images[..., None] if images.ndim == 3 else images


def decoded_images(data: Any, shape: Sequence[int] | None = None) -> Any:
    """Any input as it is, unless it holds images that are still in their files."""
    if isinstance(files := data.inputs if isinstance(data, Dataset) else data, ImageFiles):
        from mvad_jax.data.files.images import decoded

        return decoded(files, shape)
    return data


class WithoutColumns:
    """An encoder of images, which has no columns to use or to leave out."""

    @property
    def given(self) -> list[Any]:
        return []

    @property
    def used(self) -> list[Any]:
        return []

    @property
    def left_out(self) -> dict[Any, str]:
        return {}


@storable
@dataclasses.dataclass(frozen=True)
class ImageEncoder(WithoutColumns):
    """Pixels on one scale, on which the training images run from 0 to 1."""

    shape: tuple[int, ...]
    scaling: Scaling
    dtype: str

    @classmethod
    def fit(cls, images: np.ndarray) -> Self:
        low, high = 0.0, 255.0
        if images.dtype != np.uint8:
            pixels = images[:: images.size // _SAMPLE_PIXELS + 1].astype(float)
            low, high = _range(pixels[np.isfinite(pixels)])
        elif 0 < (brightest := float(images.max())) < _DIM_BYTE:  # Masks, or few grey levels.
            high = brightest
        scaling = Scaling(*np.array([[low], [high - low], [1.0]]))
        return cls(images.shape[1:], scaling, images.dtype.name)

    @property
    def file_shape(self) -> tuple[int, ...]:
        """What image files are brought to."""
        return self.shape if self._sixteen_bits else ByteShape(self.shape)

    def read(self, data: Any) -> np.ndarray:
        """New images in the training images' units, whether they come as bytes or from 0 to 1."""
        data = decoded_images(data, self.file_shape)
        images = read_images(self._at_own_depth(data) if isinstance(data, Dataset) else data)
        if images.shape[1:] != self.shape:
            raise ValueError(
                f"expected images of shape {self.shape} as in training, but got {images.shape[1:]}"
            )
        low, high = self._bounds
        from_unit = self.dtype.startswith("float") and low >= 0 and high <= _UNIT_CEILING
        if images.dtype == np.uint8 and from_unit:
            return images / np.float32(255)
        if images.dtype.kind == "f" and self.dtype == "uint8" and high == 255:
            # Image by image, so that none depends on the others in the call.
            in_bytes = (images > _UNIT_CEILING).any((1, 2, 3), keepdims=True)
            return images * np.where(in_bytes, np.float32(1), np.float32(255))
        return images

    def _at_own_depth(self, dataset: Dataset) -> Any:
        """Image files come at the model's depth. An array's type says nothing of its scale."""
        images = dataset.inputs
        if "file" not in dataset.columns or not dataset.holds_images:
            return images
        if images.dtype == np.uint16 and not self._sixteen_bits:
            return (images >> 8).astype(np.uint8)
        if images.dtype == np.uint8 and self.dtype == "uint16" and self._bounds[1] > 255:
            return images * np.uint16(257)
        return images

    @property
    def _sixteen_bits(self) -> bool:
        return self.dtype == "uint16" or self._bounds[1] > _BYTE_CEILING

    @property
    def _bounds(self) -> tuple[float, float]:
        return self.scaling.centre[0], self.scaling.centre[0] + self.scaling.scale[0]

    def encode(self, images: np.ndarray) -> np.ndarray:
        if images.dtype == np.uint8 and self._bounds == (0, 255):  # Several times faster.
            return images / np.float32(255)
        return self.scaling.apply(images.reshape(-1, 1)).reshape(images.shape)

    def decode(self, features: np.ndarray) -> np.ndarray:
        """Images on the scale of the training pixels, as floats."""
        return self.scaling.invert(features.reshape(-1, 1)).reshape(features.shape)

    def describe(
        self, images: np.ndarray, blame: np.ndarray, expected: np.ndarray, top: int
    ) -> Reasons:
        """The pixels with the most blame, by their mean over the channels."""
        height, width, channels = self.shape
        pixels = (len(images), height * width, channels)
        pixel_blame = blame.reshape(pixels).sum(2)
        chosen = largest(pixel_blame, top)
        at = np.arange(len(images))[:, None], chosen
        names = [f"pixel ({pixel // width}, {pixel % width})" for pixel in chosen.flat]
        return Reasons(
            np.array(names, object).reshape(chosen.shape),
            images.reshape(pixels)[at].mean(2, dtype=float),
            self.scaling.invert(expected.reshape(pixels)[at]).mean(2),
            pixel_blame[at],
        )


def _range(pixels: np.ndarray) -> tuple[float, float]:
    """From the darkest pixel to the brightest, leaving out any that are wildly off."""
    if not pixels.size:
        return 0.0, 1.0
    low, high = np.quantile(pixels, [0.001, 0.999])
    if high > low:
        pixels = pixels[np.abs(pixels - (low + high) / 2) <= 2 * (high - low)]
    low, high = pixels.min(), pixels.max()
    return low, high if high > low else low + 1

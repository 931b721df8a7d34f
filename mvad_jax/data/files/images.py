"""Image files as one array of equally shaped images, and residual maps as PNG files."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from mvad_jax.data.files import folders
from mvad_jax.data.files.atomic import FileKind, replacing
from mvad_jax.data.files.pixels import Target, grey, pixels_of, resized, upright_size
from mvad_jax.data.notices import listed, tell
from mvad_jax.data.pictures import SMALL_SIDE, ImageFiles, PhotoShape, is_photograph
from mvad_jax.data.table import ByteShape, Dataset

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM")
_PHOTOGRAPH_SIDE = 448
_PANEL_SIDE = 192
MAP_FILE = FileKind.marked("a PNG image", b"\x89PNG")


def find_images(source: Any) -> ImageFiles:
    """The images in one file, a list of them or a folder. Only the files' headers are read."""
    files = list(map(Path, source)) if isinstance(source, list | tuple) else _files(Path(source))
    found, animated = [], []
    for file in files:
        with _opened(file) as opened:
            pages = [(at, upright_size(page)) for at, page in _pages(opened)]
            if opened.format in ("GIF", "PNG", "WEBP") and getattr(opened, "is_animated", False):
                animated.append(file)
        found += [(str(file), at if pages[1:] else -1, size) for at, size in pages]
    if animated:
        tell(f"only the first frame is read of the animated {listed(animated, most=3)}")
    paths, numbers, sizes = zip(*found, strict=True)
    return ImageFiles(np.array(paths, object), np.array(numbers), np.array(sizes))


def decoded(files: ImageFiles, shape: Sequence[int] | None = None, sharp: bool = False) -> Dataset:
    """The images as one array, with each one's file and folder.

    `shape` is (height, width) or (height, width, channels). By default the images get their
    commonest size, and one channel if none has any colour. `sharp` resampling is bicubic.
    """
    target, channels = _target(files.sizes, shape, sharp)
    images = []
    for path, pages in groupby(zip(files.paths, files.pages, strict=True), lambda pair: pair[0]):
        with _opened(Path(path)) as opened:
            for _, page in pages:
                opened.seek(max(int(page), 0))
                images.append(pixels_of(opened, target))
    dataset = Dataset(_stacked(images, channels, files.names), files.columns)
    return dataset if shape else dataset.standing_for(files)


def small_shape(sizes: Iterable[Sequence[int]], asked: Sequence[int] | None) -> Sequence[int]:
    """The shape that was asked for, or else the commonest size, shrunk to suit a small network."""
    if asked is not None and not (isinstance(asked, PhotoShape) and not asked):
        return _checked(asked)
    [((height, width), _)] = Counter(map(tuple, sizes)).most_common(1)
    whole = asked is not None and is_photograph((height, width))
    scale = min(1, (_PHOTOGRAPH_SIDE if whole else SMALL_SIDE) / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def to_one_shape(
    images: Sequence[np.ndarray], shape: Sequence[int] | None = None, sharp: bool = False
) -> np.ndarray:
    """The same for decoded images of mixed sizes, each `(height, width, channels)`."""
    target, channels = _target((image.shape[:2] for image in images), shape, sharp)
    small = [resized(image, target) for image in images]
    return _stacked(small, channels, [f"image {index}" for index in range(len(images))])


def write_residual_map(
    path: str | os.PathLike[str], image: np.ndarray, residual_map: np.ndarray
) -> None:
    """A PNG of one encoded image, and beside it the image dimmed, with its residual map in red."""
    pixels = np.nan_to_num(image).clip(0, 1)
    grey = pixels.mean(2, keepdims=True)
    heat = np.sqrt(residual_map / max(residual_map.max(), 1e-30))[..., None]
    marked = (1 - heat) * grey / 2 + heat * np.array([1.0, 0.1, 0.0])
    panels = np.hstack([pixels if pixels.shape[2] == 3 else grey.repeat(3, 2), marked])
    zoom = max(_PANEL_SIDE // max(residual_map.shape), 1)
    enlarged = (255 * panels).round().astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)
    with replacing(path, MAP_FILE) as file:
        Image.fromarray(enlarged).save(file, "PNG")


def _target(
    sizes: Iterable[Sequence[int]], shape: Sequence[int] | None, sharp: bool
) -> tuple[Target, list[int]]:
    height, width, *channels = small_shape(sizes, shape)
    resampling = Image.Resampling.BICUBIC if sharp else Image.Resampling.BILINEAR
    return Target(height, width, isinstance(shape, ByteShape), resampling), channels


def _checked(shape: Sequence[int]) -> Sequence[int]:
    if len(shape) < 2 or min(shape) < 1 or [*shape[2:]] not in ([], [1], [3]):
        raise ValueError(
            f"images cannot be brought to the shape {tuple(shape)}: "
            "it takes a height, a width and perhaps 1 or 3 channels"
        )
    return shape


def _stacked(images: Sequence[np.ndarray], channels: list[int], names: Sequence[str]) -> np.ndarray:
    """One depth, and one number of channels."""
    depths = {image.dtype.name: name for name, image in zip(names, images, strict=True)}
    if "float32" in depths and len(depths) > 1:
        raise ValueError(
            f"{depths.pop('float32')} holds measurements and {depths.popitem()[1]} grey levels or "
            "colours, which have no scale in common; read the two kinds apart"
        )
    if len(depths) > 1:
        tell(f"8-bit images such as {depths['uint8']} are scaled up to the others' 16 bits")
        images = [image * np.uint16(257) if image.dtype == np.uint8 else image for image in images]
    coloured = [
        name for name, im in zip(names, images, strict=True) if (im[..., 1:] != im[..., :1]).any()
    ]
    if channels == [3] or (coloured and not channels):
        return np.stack([np.broadcast_to(image, (*image.shape[:2], 3)) for image in images])
    if coloured:
        tell(f"colour is ignored in {listed(coloured, most=3)}, because grey images are expected")
    return np.stack([grey(image) if image.shape[2] == 3 else image for image in images])


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [f for f in folders.visible_files(path) if not f.name.endswith(folders.HEAT_MAP_ENDING)]
    if not (files := [file for file in found if folders.is_image_file(file)]):
        held = f", only {listed(found, most=3)}" if found else ""
        raise ValueError(f"{path} holds no images or tables of a kind that is read{held}")
    if skipped := [file for file in found if not folders.is_image_file(file)]:
        tell(f"skipped, as no images of a kind that is read: {listed(skipped, most=3)}")
    return files


def _pages(image: Image.Image) -> Iterator[tuple[int, Image.Image]]:
    """The numbered pages of a TIFF, without its thumbnails. Any other file is one picture."""
    for at, page in enumerate(ImageSequence.Iterator(image) if image.format == "TIFF" else [image]):
        if not (at and page.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1):
            yield at, page


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        # Given a path, Pillow 12.0 and earlier scramble a rotated TIFF.
        with file.open("rb") as contents, Image.open(contents, formats=_FORMATS) as image:
            yield image
    except Image.UnidentifiedImageError:
        raise ValueError(
            f"cannot read the image {file}: it is damaged, or a kind of image that Pillow does not "
            "decode, such as a TIFF of 64-bit or coloured floats; save those as one .npy file"
        ) from None
    except (OSError, SyntaxError, TypeError, ValueError, Image.DecompressionBombError) as error:
        why = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot read the image {file}: {why}") from None

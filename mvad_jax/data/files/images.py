"""Image files as one array of equally shaped images, and residual maps as PNG files."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from mvad_jax.data.files import folders
from mvad_jax.data.files.atomic import FileKind, replacing
from mvad_jax.data.files.pixels import grey, pixels_of, resized, upright_size
from mvad_jax.data.notices import listed, tell
from mvad_jax.data.table import ByteShape, Dataset

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM")
_LONGEST_SIDE = 64
_PANEL_SIDE = 192
_MAP_FILE = FileKind.marked("a PNG image", b"\x89PNG")


def read_image_dataset(source: Any, shape: Sequence[int] | None = None) -> Dataset:
    """One image file, a list of them or a folder, with each image's file and folder.

    `shape` is (height, width) or (height, width, channels). By default the images get their
    commonest size, and one channel if none has any colour.
    """
    files = list(map(Path, source)) if isinstance(source, list | tuple) else _files(Path(source))
    sizes = (size for file in files for size in _sizes(file))
    height, width, *channels = _checked(shape) or _common_size(sizes)
    images, names, folder_names, animated = [], [], [], []
    for file in files:
        with _opened(file) as opened:
            pages = [
                pixels_of(p, height, width, isinstance(shape, ByteShape)) for p in _pages(opened)
            ]
            if opened.format in ("GIF", "PNG", "WEBP") and getattr(opened, "is_animated", False):
                animated.append(file)
        images += pages
        names += [f"{file}[{at}]" for at in range(len(pages))] if pages[1:] else [str(file)]
        folder_names += [file.parent.name] * len(pages)
    if animated:
        tell(f"only the first frame is read of the animated {listed(animated, most=3)}")
    columns = {"file": np.array(names), "folder": np.array(folder_names)}
    return Dataset(_stacked(images, channels, names), columns)


def to_one_shape(images: Sequence[np.ndarray], shape: Sequence[int] | None = None) -> np.ndarray:
    """The same for decoded images of mixed sizes, each `(height, width, channels)`."""
    height, width, *channels = _checked(shape) or _common_size(im.shape[:2] for im in images)
    small = [resized(image, height, width, isinstance(shape, ByteShape)) for image in images]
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
    with replacing(path, _MAP_FILE) as file:
        Image.fromarray(enlarged).save(file, "PNG")


def _checked(shape: Sequence[int] | None) -> Sequence[int] | None:
    if shape is not None and (
        len(shape) < 2 or min(shape) < 1 or [*shape[2:]] not in ([], [1], [3])
    ):
        raise ValueError(
            f"images cannot be brought to the shape {tuple(shape)}: "
            "it takes a height, a width and perhaps 1 or 3 channels"
        )
    return shape


def _common_size(sizes: Iterable[tuple[int, ...]]) -> tuple[int, int]:
    [((height, width), _)] = Counter(sizes).most_common(1)
    scale = min(1, _LONGEST_SIDE / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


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
    found = folders.visible_files(path)
    if not (files := [file for file in found if folders.is_image_file(file)]):
        held = f", only {listed(found, most=3)}" if found else ""
        raise ValueError(f"{path} holds no images or tables of a kind that is read{held}")
    if skipped := [file for file in found if not folders.is_image_file(file)]:
        tell(f"skipped, as no images of a kind that is read: {listed(skipped, most=3)}")
    return files


def _sizes(file: Path) -> list[tuple[int, int]]:
    with _opened(file) as image:
        return [upright_size(page) for page in _pages(image)]


def _pages(image: Image.Image) -> Iterator[Image.Image]:
    """Each page of a TIFF, but not its thumbnails. Any other file is one picture."""
    for at, page in enumerate(ImageSequence.Iterator(image) if image.format == "TIFF" else [image]):
        if not (at and page.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1):
            yield page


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

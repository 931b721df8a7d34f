"""PNG and JPEG files as one array of equally shaped images, and residual maps as PNG files."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from mvad_jax.data.files import folders
from mvad_jax.data.files.atomic import FileKind, replacing
from mvad_jax.data.notices import listed, tell
from mvad_jax.data.table import Dataset

_LONGEST_SIDE = 64
_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations that swap height and width.
_PANEL_SIDE = 192
_MAP_FILE = FileKind.marked("a PNG image", b"\x89PNG")


def read_image_dataset(source: Any, shape: Sequence[int] | None = None) -> Dataset:
    """One image file, a list of them or a folder, with each image's file and folder."""
    if isinstance(source, list | tuple):
        files = list(map(Path, source))
    elif not (files := folders.images(Path(source)) if Path(source).is_dir() else [Path(source)]):
        raise ValueError(f"{source} holds no PNG, JPEG or Parquet files")
    columns = {"file": list(map(str, files)), "folder": [file.parent.name for file in files]}
    return Dataset(read_image_files(files, shape), {k: np.array(v) for k, v in columns.items()})


def read_image_files(files: Sequence[Path], shape: Sequence[int] | None = None) -> np.ndarray:
    """Upright, opaque uint8 images of `shape`: (height, width) or (height, width, channels).

    By default they get the files' commonest size, and one channel if no file has any colour.
    """
    height, width, *channels = _checked(shape) or _common_size(map(_upright_size, files))
    return _with_channels([_read(file, height, width) for file in files], channels, files)


def to_one_shape(images: Sequence[np.ndarray], shape: Sequence[int] | None = None) -> np.ndarray:
    """The same for decoded images of mixed sizes, each `(height, width, channels)`."""
    height, width, *channels = _checked(shape) or _common_size(im.shape[:2] for im in images)
    pictures = (Image.fromarray(im[..., 0] if im.shape[2] == 1 else im) for im in images)
    names = [f"image {index}" for index in range(len(images))]
    return _with_channels([_rgb(picture, height, width) for picture in pictures], channels, names)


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


def _with_channels(
    rgb: Sequence[np.ndarray], channels: list[int], names: Sequence[object]
) -> np.ndarray:
    coloured = [name for name, im in zip(names, rgb, strict=True) if (im != im[..., :1]).any()]
    if channels == [3] or (coloured and not channels):
        return np.stack(rgb)
    if coloured:
        tell(f"colour is ignored in {listed(coloured, most=3)}, because grey images are expected")
    return np.stack([np.asarray(Image.fromarray(image).convert("L")) for image in rgb])[..., None]


def _upright_size(file: Path) -> tuple[int, int]:
    with _opened(file) as image:
        sideways = image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
        return image.size if sideways else (image.height, image.width)


def _read(file: Path, height: int, width: int) -> np.ndarray:
    with _opened(file) as image:
        # A large JPEG decodes several times faster at a fraction of its size.
        image.draft(None, (2 * max(height, width), 2 * max(height, width)))
        return _rgb(ImageOps.exif_transpose(image), height, width)


def _rgb(image: Image.Image, height: int, width: int) -> np.ndarray:
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit grey instead of scaling it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image.convert("RGB").resize((width, height), Image.Resampling.BILINEAR))


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file, formats=("PNG", "JPEG")) as image:
            yield image
    except Image.UnidentifiedImageError:
        raise ValueError(f"cannot read the image {file}: it is not a PNG or JPEG file") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        why = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot read the image {file}: {why}") from None

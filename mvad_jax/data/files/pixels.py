"""One picture's pixels: upright, opaque, of a given size, and as deep as its file has them."""

import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from mvad_jax.data.notices import tell

_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations that swap height and width.
_DEEP_COLOUR = re.compile(r"(RGB[AX]?|[RGB]|LA);16[BLN]")
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_WHITE = 2**16 - 1


class Target(NamedTuple):
    """What a picture is brought to."""

    height: int
    width: int
    in_bytes: bool = False
    """Rules out uint16."""
    resampling: Image.Resampling = Image.Resampling.BILINEAR


def upright_size(image: Image.Image) -> tuple[int, int]:
    """The height and width. Pillow turns a TIFF by itself."""
    # A PNG's own `getexif` would decode all its pixels, in search of a tag that comes before them.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    turned = image.format != "TIFF" and orientation in _SIDEWAYS
    return image.size if turned else (image.height, image.width)


def pixels_of(image: Image.Image, target: Target) -> np.ndarray:
    """As uint8, uint16 or float32, with one channel or three."""
    if not target.in_bytes and _has_deep_colour(image):
        return resized(_deep_colour(image), target)
    # A large JPEG decodes several times faster at a fraction of its size.
    image.draft(None, (2 * max(target.height, target.width),) * 2)
    upright = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        # Only in a TIFF does "I" mean numbers that may be negative or very large.
        wide = image.mode == "F" or (image.mode == "I" and image.format == "TIFF")
        values = np.asarray(upright, np.float32 if wide else np.uint16)
        return resized(values[..., None], target)
    return _bytes(upright, target)


def resized(values: np.ndarray, target: Target) -> np.ndarray:
    """The same for pixels that are decoded already, as `(height, width, channels)`."""
    if target.in_bytes and values.dtype == np.uint16:
        values = (values >> 8).astype(np.uint8)
    if values.dtype == np.uint8:
        image = Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)
        return _bytes(image, target)
    planes = list(np.moveaxis(values.astype(np.float32), 2, 0))
    if values.dtype == np.uint16 and len(planes) in (2, 4):
        opacity = planes.pop() / _WHITE
        planes = [opacity * plane + (1 - opacity) * _WHITE for plane in planes]
    small = np.stack([_resized_plane(plane, target) for plane in planes], 2)
    return small.round().clip(0, _WHITE).astype(np.uint16) if values.dtype == np.uint16 else small


def grey(pixels: np.ndarray) -> np.ndarray:
    """Three channels as one, by Pillow's weights."""
    if pixels.dtype == np.uint8:
        return np.asarray(Image.fromarray(pixels).convert("L"))[..., None]
    luma = pixels @ np.array([[0.299], [0.587], [0.114]])
    return (luma.round() if pixels.dtype == np.uint16 else luma).astype(pixels.dtype)


def _bytes(image: Image.Image, target: Target) -> np.ndarray:
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image.convert("RGB").resize((target.width, target.height), target.resampling))


def _resized_plane(plane: np.ndarray, target: Target) -> np.ndarray:
    """A dead pixel is passed over, and does not spoil the pixels around it."""

    def shrunk(
        values: np.ndarray, resampling: Image.Resampling = Image.Resampling.BILINEAR
    ) -> np.ndarray:
        image = Image.fromarray(values.astype(np.float32))
        return np.asarray(image.resize((target.width, target.height), resampling))

    if plane.shape == target[:2]:
        return plane
    if (alive := np.isfinite(plane)).all():
        return shrunk(plane, target.resampling)
    with np.errstate(invalid="ignore"):
        return shrunk(np.where(alive, plane, 0)) / shrunk(alive)


def _has_deep_colour(image: Any) -> bool:
    return image.format in ("PNG", "TIFF") and any(
        _DEEP_COLOUR.fullmatch(_raw_mode(tile)) for tile in image.tile
    )


def _deep_colour(image: Any) -> np.ndarray:
    """Pillow keeps the high bytes alone. Told of the other byte order, it keeps the low ones."""

    def decoded(changed: Callable[[str], str]) -> np.ndarray:
        with Image.open(image.fp, formats=[image.format]) as again:
            again.seek(image.tell())
            again.tile = [_with_raw_mode(tile, changed(_raw_mode(tile))) for tile in image.tile]
            return np.asarray(ImageOps.exif_transpose(again))

    if _raw_mode(image.tile[0]).startswith("LA"):  # Its four bytes pass for four channels.
        return np.ascontiguousarray(decoded(lambda _: "RGBA")).view(">u2").astype(np.uint16)
    if image.tile[0][0] == "libtiff" and image.tag_v2.get(ExifTags.Base.PlanarConfiguration) == 2:
        tell("only 8 of 16 bits are read from a TIFF whose colours are compressed one by one")
    low = decoded(lambda mode: mode[:-1] + _OTHER_ORDER[mode[-1]])
    return decoded(lambda mode: mode).astype(np.uint16) << 8 | low


def _raw_mode(tile: Any) -> str:
    return tile.args if isinstance(tile.args, str) else tile.args[0]


def _with_raw_mode(tile: Any, mode: str) -> Any:
    return tile._replace(args=mode if isinstance(tile.args, str) else (mode, *tile.args[1:]))

"""Heat maps over the photographs themselves."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from mvad_jax.data.files.atomic import replacing
from mvad_jax.data.files.folders import HEAT_MAP_ENDING
from mvad_jax.data.files.images import MAP_FILE
from mvad_jax.data.pictures import ImageFiles

_FILE_SIDE = 2048
_CARD = (480, 240)
_GAP = 8
_COOL, _HOT = np.array([255, 210, 0], np.float32), np.array([255, 0, 0], np.float32)
_OPACITY = 0.6
_FAINTEST = 0.3


def write_heat_maps(
    folder: Path, detector: Any, source: Any, rows: np.ndarray, scores: np.ndarray
) -> None:
    """A PNG for each of these rows, named after its file and in the same subfolders."""
    drawn = _marked(detector, source[rows], scores, _FILE_SIDE)
    for name, (_, marked) in zip(_file_names(source, rows), drawn, strict=True):
        path = folder / f"{name}{HEAT_MAP_ENDING}"
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, MAP_FILE) as file:
            marked.save(file, "PNG")


def cards(detector: Any, photos: Any, scores: np.ndarray) -> Iterator[bytes]:
    """Each photograph beside its heat map, or above it if it is wide, as WebP of one size."""
    width, height = _CARD
    for pair in _marked(detector, photos, scores, width):
        wide = pair[0].width > 2 * pair[0].height
        room = (width, (height - _GAP) // 2) if wide else ((width - _GAP) // 2, height)
        plain, marked = (ImageOps.contain(image, room) for image in pair)
        card, file = Image.new("RGB", _CARD, "white"), io.BytesIO()
        card.paste(plain)
        card.paste(marked, (0, plain.height + _GAP) if wide else (plain.width + _GAP, 0))
        card.save(file, "WEBP", quality=85)
        yield file.getvalue()


def overlay(pixels: np.ndarray, heat: np.ndarray, strength: float = 1.0) -> Image.Image:
    """RGB pixels from 0 to 1, tinted from yellow to red where the heat is. It may be any size."""
    stretched = Image.fromarray(heat / max(heat.max(), 1e-30)).resize(pixels.shape[1::-1])
    level = strength * np.asarray(stretched).clip(0, 1)[..., None]
    cover = _OPACITY * (1.5 * level - 0.15).clip(0, 1)
    tinted = (1 - cover) * 255 * pixels + cover * (_COOL + level * (_HOT - _COOL))
    return Image.fromarray(tinted.round().astype(np.uint8))


def _marked(
    detector: Any, photos: Any, scores: np.ndarray, longest_side: int
) -> Iterator[tuple[Image.Image, Image.Image]]:
    """A map holds shares, so it is made fainter the farther its score is below the threshold."""
    usual = np.median(detector.fitted_.typical_scores)
    reach = min(detector.threshold_, detector.fitted_.typical_scores.max()) - usual
    strengths = ((scores - usual) / max(reach, 1e-9)).clip(_FAINTEST, 1)
    photos = detector.encoder_.read(photos)
    for at, heat in enumerate(detector.residual_map(photos)):
        pixels = detector.encoder_.picture(photos, at, longest_side)
        yield overlay(pixels, heat, 0), overlay(pixels, heat, strengths[at])


def _file_names(source: Any, rows: np.ndarray) -> list[Any]:
    """From the folder that holds all the files, whichever of them are drawn."""
    if not isinstance(files := source.images, ImageFiles):
        return [f"image_{row}" for row in rows]
    names = [Path(os.path.abspath(name)) for name in files.names]  # noqa: PTH100  Links stay.
    root = os.path.commonpath([name.parent for name in names])
    return [names[row].relative_to(root) for row in rows]

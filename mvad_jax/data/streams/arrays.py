"""Arrays, most often mapped from a file."""

import math
import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mvad_jax.data.frames import as_table
from mvad_jax.data.streams.blocks import Block
from mvad_jax.data.streams.stream import CELL_BYTES, PIXEL_BYTES, SeekingStream


class ArrayStream(SeekingStream):
    """A table or images along an array's first axis."""

    def __init__(self, array: np.ndarray) -> None:
        self._array, self.image_size = array, array.shape[1:3] if array.ndim > 2 else None
        self.files = (Path(name),) if (name := getattr(array, "filename", None)) else ()

    def __len__(self) -> int:
        return len(self._array)

    @property
    def row_bytes(self) -> float:
        array = self._array
        cells = math.prod(array.shape[1:]) * len(array.dtype.names or [0])
        if array.ndim > 2:
            return max(cells, 1) * (PIXEL_BYTES + array.itemsize - 1)
        return max(cells * CELL_BYTES, 4 * array.itemsize)

    def whole(self) -> np.ndarray:
        return np.asarray(self._array)

    def _at(self, rows: np.ndarray) -> Block:
        block = np.asarray(self._array)[rows]
        _release(self._array)
        return block if block.dtype.kind in "biuf" else as_table(block)

    def pieces_at(self, rows: np.ndarray) -> Iterator[Block]:
        """Scattered rows bring in the pages around them, so read the file stretch by stretch."""
        stretches = np.flatnonzero(np.diff(rows // self.block_rows)) + 1
        return map(self._at, np.split(rows, stretches))


def _release(array: Any) -> None:
    """Hand a mapped file's pages back to the system, so that they do not count as memory in use."""
    # A copy-on-write map would lose its changes.
    if getattr(array, "mode", None) not in ("r", "r+", "w+") or not hasattr(mmap, "MADV_DONTNEED"):
        return
    while isinstance(array, np.ndarray):
        array = array.base
    if isinstance(array, mmap.mmap):
        array.madvise(mmap.MADV_DONTNEED)

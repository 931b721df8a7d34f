"""Image files, and photographs from any source, in blocks."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from mvad_jax.data.pictures import ImageFiles, PhotoShape, is_photograph, sizes_of, typical_size
from mvad_jax.data.streams.blocks import Block, rows_of
from mvad_jax.data.streams.stream import MEMORY, PIXEL_BYTES, SeekingStream, Stream
from mvad_jax.data.table import ByteShape, Dataset

_PROBE_IMAGES = 64
_HELD_PHOTOGRAPHS = 500


class ImageStream(SeekingStream):
    """Image files, decoded to one shape. Its channels and depth follow a few of them."""

    def __init__(self, images: ImageFiles, shape: Sequence[int] | None = None) -> None:
        self.images, self._asked_shape = images, shape

    def at(self, shape: Sequence[int] | None) -> Self:
        """The same files at another shape, if one is given."""
        if not shape:
            return self
        changed = type(self)(self.images, shape).within(self.memory)
        return changed if self.scored else changed.unscored()

    def __len__(self) -> int:
        return len(self.images)

    @property
    def row_bytes(self) -> float:
        from mvad_jax.data.files.images import small_shape

        return PIXEL_BYTES * 3 * math.prod(small_shape(self.images.sizes, self._asked_shape)[:2])

    def whole(self) -> Dataset:
        from mvad_jax.data.files.images import decoded

        return decoded(self.images, self._asked_shape)

    def place(self, row: int) -> str:
        return self.images[[row]].names[0]

    def pieces_at(self, rows: np.ndarray) -> Iterator[Block]:
        yield self._at(rows)  # As one, so that all have one depth.

    def pieces_with(self, name: Any) -> Iterable[Block]:
        return [Dataset(self.images, self.images.columns)]

    def _at(self, rows: np.ndarray) -> Block:
        from mvad_jax.data.files.images import decoded

        return decoded(self.images[rows], self._shape)

    @functools.cached_property
    def _shape(self) -> Sequence[int]:
        from mvad_jax.data.files.images import decoded, small_shape

        if len(shape := small_shape(self.images.sizes, self._asked_shape)) > 2:
            return shape
        probe = decoded(self.images[:: len(self) // _PROBE_IMAGES + 1], shape).inputs
        return (ByteShape if probe.dtype == np.uint8 else tuple)(probe.shape[1:])


class PhotoStream(Stream):
    """Photographs from a stream or from memory, within a budget for their features.

    A fit learns from as many of a large folder as it would hold of a small one.
    """

    seeks = True

    def __init__(self, source: Any) -> None:
        self._source, self._stream = source, source if isinstance(source, Stream) else None
        self.images = source.inputs if isinstance(source, Dataset) else None
        if self._stream is not None:
            self.memory, self.scored = source.memory, source.scored
            self.seeks, self.files = source.seeks, source.files

    def __len__(self) -> int:
        return len(self._source)

    @property
    def row_bytes(self) -> float:
        own = 0 if self._stream is None else self._stream.row_bytes
        return max(MEMORY / _HELD_PHOTOGRAPHS, own)

    @property
    def sample_rows(self) -> int:
        return max(min(int(self.memory / self.row_bytes), len(self)), super().sample_rows)

    @property
    def block_rows(self) -> int:
        return max(self.sample_rows // 4, 1)

    def whole(self) -> Block:
        return self._source if self._stream is None else self._stream.whole()

    def place(self, row: int) -> str:
        if self._stream is not None:
            return self._stream.place(row)
        known = self._source.columns if isinstance(self._source, Dataset) else {}
        return str(known["file"][row]) if "file" in known else super().place(row)

    def pieces(self, size: int) -> Iterable[Block]:
        if self._stream is not None:
            return self._stream.pieces(size)
        starts = range(0, len(self), size)
        return (rows_of(self._source, np.arange(at, min(at + size, len(self)))) for at in starts)

    def pieces_at(self, rows: np.ndarray) -> Iterator[Block]:
        if self._stream is not None:
            return self._stream.pieces_at(rows)
        return iter([rows_of(self._source, rows)])


def as_photographs(found: Any, shape: PhotoShape) -> Any:
    """Any input as a `PhotoStream` if it holds photographs, and otherwise as it is."""

    def wanted(size: Sequence[int] | None) -> bool:
        return size is not None and (bool(shape) or is_photograph(size))

    match found:
        case ImageStream(images=images) if wanted(typical_size(images.sizes)):
            stream = PhotoStream(Dataset(images, images.columns)).within(found.memory)
            return stream if found.scored else stream.unscored()
        case Dataset(originals=ImageFiles() as images) if wanted(typical_size(images.sizes)):
            return PhotoStream(Dataset(images, found.columns))
        case Stream():
            return PhotoStream(found) if wanted(found.image_size) else found
        case Dataset(inputs=np.ndarray() | ImageFiles() as images) | (np.ndarray() as images):
            if images.ndim > 2 and len(images) and wanted(sizes_of(images).max(0)):
                return PhotoStream(found)
    return found

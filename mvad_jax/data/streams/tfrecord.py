"""TFRecord files, which TFDS reads and writes only through TensorFlow.

Each record is its length and then its bytes, and each of the two is followed by a checksum.
"""

import functools
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import google_crc32c
import numpy as np
import tensorflow_datasets as tfds

_LENGTH, _CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")


class Examples:
    """The decoded examples of one split, by position, shard after shard."""

    def __init__(self, info: Any, split: str) -> None:
        self._decode = info.features.deserialize_example_np
        self._parts = info.splits[split].file_instructions
        self._shards = [_Shard(tfds.core.Path(part.filename)) for part in self._parts]
        self._starts = np.cumsum([0, *(part.take for part in self._parts)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, row: int) -> Any:
        return self.__getitems__([row])[0]

    def __getitems__(self, rows: Sequence[int]) -> list[Any]:
        ordered = np.unique(rows)
        owners = np.searchsorted(self._starts, ordered, "right") - 1
        examples: list[Any] = []
        for at in np.unique(owners):
            places = ordered[owners == at] - self._starts[at] + self._parts[at].skip
            examples += map(self._decode, self._shards[at].read(places))
        return [examples[at] for at in np.searchsorted(ordered, rows)]


class Writer:
    """Stands in for TFDS's `ExampleWriter`."""

    file_format = tfds.core.FileFormat.TFRECORD

    def write(self, path: Any, examples: Iterable[tuple[Any, bytes]]) -> None:
        with tfds.core.Path(path).open("wb") as file:
            for _, record in examples:
                length = _LENGTH.pack(len(record))
                file.write(length + _checksum(length) + record + _checksum(record))


class _Shard:
    def __init__(self, path: Any) -> None:
        self._path = path

    def read(self, places: np.ndarray) -> Iterator[bytes]:
        """The records at some ascending positions."""
        self._check(places[-1] < len(self._offsets))
        with self._path.open("rb") as file:
            for offset in self._offsets[places].tolist():
                file.seek(offset)
                yield self._next(file, self._length(file))

    @functools.cached_property
    def _offsets(self) -> np.ndarray:
        offsets, size = [0], self._path.stat().length
        with self._path.open("rb") as file:
            while offsets[-1] < size:
                file.seek(offsets[-1])
                offsets.append(self._length(file) + file.tell() + _CHECKSUM.size)
        return np.array(offsets[:-1])

    def _length(self, file: BinaryIO) -> int:
        return _LENGTH.unpack(self._next(file, _LENGTH.size))[0]

    def _next(self, file: BinaryIO, size: int) -> bytes:
        data = file.read(size)
        self._check(file.read(_CHECKSUM.size) == _checksum(data))
        return data

    def _check(self, sound: bool) -> None:
        if not sound:
            raise ValueError(f"{self._path} is damaged or cut short; copy or prepare it again")


def _checksum(data: bytes) -> bytes:
    """CRC-32C, masked as the format asks."""
    crc = google_crc32c.value(data)
    return _CHECKSUM.pack(((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

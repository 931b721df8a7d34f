"""Records from TFDS, from Grain, or from any sequence or iterable of them."""

import functools
import itertools
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mvad_jax.data.streams.blocks import Block
from mvad_jax.data.streams.record_layout import RecordLayout
from mvad_jax.data.streams.stream import CELL_BYTES, PIXEL_BYTES, SeekingStream, Stream
from mvad_jax.data.table import Dataset

_PROBE_RECORDS = 64
_RECORDS_AT_ONCE = 4096
_RECORD_BYTES = 200  # The Python objects around each entry.


def record_stream(
    records: Any, layout: RecordLayout | None = None, shape: Sequence[int] | None = None
) -> Stream:
    """`shape` is for images of mixed sizes."""
    if isinstance(records, Iterator):
        raise ValueError("an iterator can be read only once; give the data set that it came from")
    steps = list(_steps(records))
    if any(type(step).__name__.startswith("Batch") for step in steps):
        raise ValueError("the records must be single examples; leave the data set's batching out")
    if _is_endless(records):
        raise ValueError("the data set repeats without end; give one pass of it, and set epochs")
    filtered = any(type(step).__name__.startswith("Filter") for step in steps)
    indexed = hasattr(records, "__len__") and hasattr(records, "__getitem__") and not filtered
    return (_Indexed if indexed else _Iterated)(records, layout, shape)


class _Records(Stream):
    def __init__(
        self, records: Any, layout: RecordLayout | None, shape: Sequence[int] | None
    ) -> None:
        self._records, self._asked_shape = records, shape
        name = layout.name if layout else f"the {type(records).__name__}"
        if not (probe := self._probe()):
            raise ValueError(f"{name} holds no records")
        self._layout = layout or RecordLayout.seen_in(name, probe)
        inputs = self._layout.dataset(probe, shape).inputs
        whole_shape = (
            shape if shape == inputs.shape[1:] else inputs.shape[1:]
        )  # Perhaps a ByteShape.
        self._shape = None if self._layout.picture is None else whole_shape
        self.image_size = None if self._shape is None else inputs.shape[1:3]
        self._record_bytes = sum(map(_size, probe)) / len(probe)
        self._cells = math.prod(inputs.shape[1:])

    @property
    def row_bytes(self) -> float:
        if self._shape is None:
            return max(CELL_BYTES * self._cells, self._record_bytes)
        return max(PIXEL_BYTES * self._cells, 2 * self._record_bytes)

    def whole(self) -> Dataset:
        return self._layout.dataset(self._all(), self._asked_shape)

    def _probe(self) -> list[Any]:
        return list(itertools.islice(self._records, _PROBE_RECORDS))

    def _all(self) -> Iterable[Any]:
        return self._records


class _Indexed(_Records, SeekingStream):
    def __len__(self) -> int:
        return len(self._records)

    def _at(self, rows: np.ndarray) -> Block:
        return self._layout.dataset(self._fetched(rows), self._shape)

    def _probe(self) -> list[Any]:
        return list(self._fetched(np.arange(0, len(self), len(self) // _PROBE_RECORDS + 1)))

    def _all(self) -> Iterable[Any]:
        return self._fetched(np.arange(len(self)))

    def _fetched(self, rows: np.ndarray) -> Iterator[Any]:
        for start in range(0, len(rows), _RECORDS_AT_ONCE):
            some = rows[start : start + _RECORDS_AT_ONCE].tolist()
            if hasattr(self._records, "__getitems__"):
                yield from self._records.__getitems__(some)
            else:
                yield from map(self._records.__getitem__, some)


class _Iterated(_Records):
    def __len__(self) -> int:
        return self._count

    @functools.cached_property
    def _count(self) -> int:
        return sum(1 for _ in self._records)

    def pieces(self, size: int) -> Iterator[Block]:
        records = iter(self._records)
        while some := list(itertools.islice(records, size)):
            yield self._layout.dataset(some, self._shape)


def _steps(dataset: Any) -> Iterator[Any]:
    """A Grain data set or loader, and all that it is made from."""
    yield dataset
    if type(dataset).__module__.startswith("grain."):
        for parent in getattr(dataset, "parents", ()):
            yield from _steps(parent)
        yield from getattr(dataset, "_operations", ())


def _is_endless(dataset: Any) -> bool:
    kind = type(dataset).__name__
    if kind == "DataLoader":
        return _is_endless(getattr(dataset, "_sampler", None))
    if kind in ("RepeatIterDataset", "IndexSampler") and getattr(dataset, "_num_epochs", 1) is None:
        return True
    if hasattr(dataset, "__len__"):
        return len(dataset) > sys.maxsize // 2**20  # Grain's length for no end, or a slice of it.
    return kind != "LimitIterDataset" and any(map(_is_endless, getattr(dataset, "parents", ())))


def _size(record: Any) -> float:
    if isinstance(record, dict | tuple):
        return sum(map(_size, record.values() if isinstance(record, dict) else record))
    return _RECORD_BYTES + getattr(record, "nbytes", sys.getsizeof(record))

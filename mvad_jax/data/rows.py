"""Any input as typed rows, whether memory holds them or a stream reads them."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from mvad_jax.data.notices import naming
from mvad_jax.data.opening import open_input
from mvad_jax.data.streams.stream import Stream

Item = TypeVar("Item")


@dataclasses.dataclass(frozen=True)
class HeldRows:
    """Rows in memory, which are one block."""

    source: Any
    stream = None

    def __len__(self) -> int:
        return len(self.source)

    def take(self, rows: np.ndarray) -> Any:
        return self.source[rows]

    def map(self, job: Callable[[slice, Any], Item]) -> Iterable[Item]:
        """`job` of each block's place and typed rows."""
        return [job(slice(None), self.source)]


@dataclasses.dataclass(frozen=True)
class StreamedRows:
    """Rows that are typed as they are read, one block ahead."""

    stream: Stream
    read: Callable[[Any], Any]

    @property
    def source(self) -> Stream:
        return self.stream

    def __len__(self) -> int:
        return len(self.stream)

    def take(self, rows: np.ndarray) -> Any:
        return self.read(self.stream[rows])

    def map(self, job: Callable[[slice, Any], Item]) -> Iterable[Item]:
        return self.stream.map(lambda where, block: job(where, self.read(block)))


Rows = HeldRows | StreamedRows
"""Its `source` can be opened again, in place of the input, at no cost."""


def open_rows(data: Any, read: Callable[[Any], Any], shape: Sequence[int] | None = None) -> Rows:
    """`data` as `read` types it. `shape` is what image files are brought to."""
    if isinstance(found := open_input(data, shape), Stream):
        return StreamedRows(found, read)
    if not isinstance(data, str | os.PathLike):
        return HeldRows(read(found))
    with naming(str(data)):
        return HeldRows(read(found))

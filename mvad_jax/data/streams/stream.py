"""What every stream offers: its rows in order, chosen rows, and a sample, in bounded memory."""

import abc
import copy
import functools
import math
import numbers
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from mvad_jax.data.frames import as_table, with_names
from mvad_jax.data.streams.blocks import Block, evened, joined, placed, rows_of
from mvad_jax.data.table import Name, Origin

MEMORY = 1.28e9
"""The default for the bytes that work on an input may take."""

# What a fit in memory takes, with all its copies.
CELL_BYTES, PIXEL_BYTES = 32, 8

_LEAST_SAMPLED_ROW_BYTES = 2560  # A narrow table gains nothing from a longer sample.
_FEWEST_SAMPLED = 16
_BLOCKS_IN_MEMORY = 16
_SCORING_ROWS = 2048

Item = TypeVar("Item")


class Stream(abc.ABC):
    """An input that is read a block at a time. Any detector takes one in place of an array.

    `stream[rows]` reads some rows into memory, and `stream.column(name)` one whole column.
    """

    memory: float = MEMORY
    scored: bool = True
    seeks: bool = False
    """Whether any rows can be read without reading those before them."""
    files: tuple[Path, ...] = ()
    image_size: tuple[int, ...] | None = None
    """The height and width, if its blocks are arrays of images."""
    _recent: tuple[np.ndarray, Block] | None = None

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @property
    @abc.abstractmethod
    def row_bytes(self) -> float:
        """About how much memory a fit on rows in memory takes for each."""

    @abc.abstractmethod
    def pieces(self, size: int) -> Iterable[Block]:
        """All rows in order, in blocks of about `size`."""

    def within(self, memory: float) -> Self:
        """The same stream with another budget, in bytes."""
        if not (isinstance(memory, numbers.Real) and 1 <= float(memory) < math.inf):
            raise ValueError(f"memory must be a number of bytes, such as 4e9, not {memory!r}")
        changed = copy.copy(self)
        changed.memory = memory
        return changed

    def unscored(self) -> Self:
        """The same stream for a fit that needs no `decision_scores_`, which saves a pass."""
        changed = copy.copy(self)
        changed.scored = False
        return changed

    @property
    def fits(self) -> bool:
        """Whether the input is small enough to be held whole."""
        return len(self) * self.row_bytes <= self.memory

    @property
    def sample_rows(self) -> int:
        """The size of the sample that stands for the whole input."""
        rows = int(self.memory / 2 / max(self.row_bytes, _LEAST_SAMPLED_ROW_BYTES))
        return min(max(rows, _FEWEST_SAMPLED), len(self))

    @property
    def block_rows(self) -> int:
        rows = max(int(self.memory / _BLOCKS_IN_MEMORY / self.row_bytes), 1)
        return rows - rows % _SCORING_ROWS or rows

    @functools.cached_property
    def head(self) -> Block:
        """The first row, which shows what the input holds."""
        return self.read(np.arange(1))

    def whole(self) -> Block:
        """Every row, as if the input had never been a stream."""
        return joined(list(self.pieces(self.block_rows)))

    def blocks(self, size: int | None = None) -> Iterator[tuple[slice, Block]]:
        """All rows in order, each block with its place."""
        size, start = size or self.block_rows, 0
        for block in evened(self.pieces(size), size):
            where = slice(start, start := start + len(block))
            if start > len(self):
                break
            yield where, self.with_origin(block, np.arange(where.start, where.stop))
        if start != len(self):
            raise ValueError(f"the input changed while it was read: it had {len(self):,} rows")

    def map(self, job: Callable[[slice, Block], Item]) -> Iterator[Item]:
        """`job` of each of the `blocks`, done in another thread while the last result is in use."""
        return prefetched(job(where, block) for where, block in self.blocks())

    def read(self, rows: np.ndarray) -> Block:
        """Rows at rising positions."""
        return self.with_origin(joined(list(self.pieces_at(rows))), rows)

    def __getitem__(self, rows: Any) -> Block:
        """Rows by their positions, a slice or a mask, in the order asked for."""
        wanted, order = np.unique(self._positions(rows), return_inverse=True)
        if not len(wanted):
            return rows_of(self.head, wanted)
        if self.seeks:
            return rows_of(self.read(wanted), order)
        # Reading takes a pass over the input, and callers come back to the highest rows.
        if self._recent is None or not np.isin(wanted, self._recent[0]).all():
            self._recent = wanted, self.read(wanted)
        held, block = self._recent
        return rows_of(block, np.searchsorted(held, wanted)[order])

    def place(self, row: int) -> str:
        """A row as its owner would look it up."""
        return f"row {row}"

    def column(self, name: Name) -> Any:
        """One whole column, such as the labels, as an Arrow array that holds each value once."""
        from mvad_jax.data.columns.text import compact
        from mvad_jax.data.columns.types import end_to_end

        def cells(block: Block) -> Any:
            known = getattr(block, "columns", None)
            beside = isinstance(known, dict) and name in known
            return with_names(as_table(known if beside else block)).select([name]).columns[0]

        return end_to_end([compact(cells(block)) for block in self.pieces_with(name)])

    def changed(self, change: Callable[[Block], Block]) -> "Stream":
        """A stream of what `change` makes of each block."""
        return _Changed(self, change)

    def only(self, rows: np.ndarray) -> "Stream":
        """A stream of the rows at these rising positions."""
        return _Only(self, rows)

    def identity(self) -> bytes:
        """What tells it from another input with the same sample, short of reading it all."""
        sizes = [file.stat().st_size for file in self.files if file.exists()]
        return repr((len(self), self.block_rows, sizes)).encode()

    def pieces_at(self, rows: np.ndarray) -> Iterator[Block]:
        start = 0
        for block in self.pieces(self.block_rows):
            first, last = np.searchsorted(rows, [start, start + len(block)])
            if first < last:
                yield rows_of(block, rows[first:last] - start)
            if last == len(rows):
                return
            start += len(block)
        raise ValueError(f"the input changed while it was read: it had {len(self):,} rows")

    def pieces_with(self, name: Name) -> Iterable[Block]:
        """Pieces that hold at least this column."""
        return self.pieces(self.block_rows)

    def with_origin(self, block: Block, rows: np.ndarray) -> Block:
        return placed(block, Origin(rows, len(self), self.noted))

    @functools.cached_property
    def noted(self) -> set[Name]:
        return set()

    def _positions(self, rows: Any) -> np.ndarray:
        if isinstance(rows, slice):
            return np.arange(*rows.indices(len(self)))
        rows = np.atleast_1d(rows)
        if rows.dtype == bool and rows.shape == (len(self),):
            return np.flatnonzero(rows)
        if rows.size and (rows.dtype.kind not in "iu" or rows.ndim > 1):
            raise ValueError("choose a stream's rows by positions, a slice, or one flag for each")
        if rows.size and not -len(self) <= rows.min() <= rows.max() < len(self):
            raise IndexError(f"the input has only {len(self):,} rows")
        return rows.astype(int) % max(len(self), 1)


class SeekingStream(Stream):
    """A stream that reads any rows directly."""

    seeks = True

    @abc.abstractmethod
    def _at(self, rows: np.ndarray) -> Block:
        """No more than a block of rows, at rising positions."""

    def pieces(self, size: int) -> Iterator[Block]:
        for start in range(0, len(self), size):
            yield self._at(np.arange(start, min(start + size, len(self))))

    def pieces_at(self, rows: np.ndarray) -> Iterator[Block]:
        return map(self._at, np.array_split(rows, -(-len(rows) // self.block_rows)))


class _Changed(Stream):
    def __init__(self, stream: Stream, change: Callable[[Block], Block]) -> None:
        self._stream, self._change = stream, change
        self.memory, self.scored = stream.memory, stream.scored
        self.seeks, self.files = stream.seeks, stream.files
        self.noted, self.image_size = stream.noted, stream.image_size

    def __len__(self) -> int:
        return len(self._stream)

    @property
    def row_bytes(self) -> float:
        return self._stream.row_bytes

    @property
    def fits(self) -> bool:
        return self._stream.fits

    @property
    def sample_rows(self) -> int:
        return self._stream.sample_rows

    def within(self, memory: float) -> Self:
        return type(self)(self._stream.within(memory), self._change)

    def place(self, row: int) -> str:
        return self._stream.place(row)

    def __getitem__(self, rows: Any) -> Block:
        return self._change(self._stream[rows])

    def whole(self) -> Block:
        return self._change(self._stream.whole())

    def pieces(self, size: int) -> Iterable[Block]:
        return map(self._change, self._stream.pieces(size))

    def pieces_at(self, rows: np.ndarray) -> Iterator[Block]:
        return map(self._change, self._stream.pieces_at(rows))

    def pieces_with(self, name: Name) -> Iterable[Block]:
        return self._stream.pieces_with(name)


class _Only(Stream):
    def __init__(self, stream: Stream, rows: np.ndarray) -> None:
        self._stream, self._rows = stream, rows
        self.memory, self.files = stream.memory, stream.files

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def row_bytes(self) -> float:
        return self._stream.row_bytes

    def pieces(self, size: int) -> Iterable[Block]:
        return self._stream.pieces_at(self._rows)

    def with_origin(self, block: Block, rows: np.ndarray) -> Block:
        return self._stream.with_origin(block, self._rows[rows])


def prefetched(items: Iterable[Item]) -> Iterator[Item]:
    """The same items, each made in another thread while the one before is in use."""
    source, end = iter(items), object()
    thread = ThreadPoolExecutor(1)
    try:
        coming: Any = thread.submit(next, source, end)
        while (item := coming.result()) is not end:
            coming = thread.submit(next, source, end)
            yield item
    finally:
        thread.shutdown(wait=False)  # The collector may well close this from that very thread.

"""Some rows of a stream in memory: an array, a `Table`, a `Dataset`, or views of those."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mvad_jax.data.frames import as_table
from mvad_jax.data.table import Dataset, Origin, Table

Block = Any


def rows_of(block: Block, rows: np.ndarray) -> Block:
    """A copy of these rows."""
    if isinstance(block, Dataset):
        return Dataset(rows_of(block.inputs, rows), rows_of(block.columns, rows))
    if isinstance(block, dict):
        return {name: rows_of(part, rows) for name, part in block.items()}
    if isinstance(block, list):
        return [rows_of(part, rows) for part in block]
    return block[rows] if isinstance(block, Table | np.ndarray) else block.take(rows)


def joined(blocks: Sequence[Block]) -> Block:
    """The rows of all the blocks, in turn."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    if isinstance(first, np.ndarray):
        return np.concatenate(blocks)
    if isinstance(first, Dataset):
        return Dataset(joined([b.inputs for b in blocks]), joined([b.columns for b in blocks]))
    if isinstance(first, dict):
        return {name: joined([block[name] for block in blocks]) for name in first}
    if isinstance(first, list):
        return [joined(parts) for parts in zip(*blocks, strict=True)]

    from mvad_jax.data.columns.types import end_to_end

    tables: list[Any] = [as_table(block) for block in blocks]
    columns = [end_to_end(parts) for parts in zip(*(t.columns for t in tables), strict=True)]
    lines = (
        None if any(t.lines is None for t in tables) else np.concatenate([t.lines for t in tables])
    )
    files = None if tables[0].files is None else np.concatenate([t.files for t in tables])
    return dataclasses.replace(tables[0], columns=columns, lines=lines, files=files, origin=None)


def placed(block: Block, origin: Origin) -> Block:
    """The block, knowing where in the whole input its rows lie."""
    if isinstance(block, Dataset):
        return Dataset(placed(block.inputs, origin), block.columns)
    table: Any = block if isinstance(block, np.ndarray) else as_table(block)
    return dataclasses.replace(table, origin=origin) if isinstance(table, Table) else block


def evened(blocks: Iterable[Block], size: int) -> Iterator[Block]:
    """The same rows in blocks of exactly `size`, but for the last."""
    waiting, count = [], 0
    for block in blocks:
        start = 0
        while start < len(block):
            stop = min(start + size - count, len(block))
            whole = stop - start == len(block)
            waiting.append(block if whole else rows_of(block, np.arange(start, stop)))
            start, count = stop, count + stop - start
            if count == size:
                yield joined(waiting)
                waiting, count = [], 0
    if waiting:
        yield joined(waiting)

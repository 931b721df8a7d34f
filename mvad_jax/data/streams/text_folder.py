"""A folder of CSV or JSON Lines files as one table."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from mvad_jax.data.columns.types import common_type, with_columns_of
from mvad_jax.data.files.folders import ending, partitions_of, text_parts
from mvad_jax.data.files.options import FileOptions
from mvad_jax.data.files.tables import file_format
from mvad_jax.data.notices import listed, naming
from mvad_jax.data.streams.blocks import joined
from mvad_jax.data.streams.json_lines import JsonLinesStream
from mvad_jax.data.streams.stream import Stream
from mvad_jax.data.streams.text import LinedStream, TextStream
from mvad_jax.data.table import Name, Table


def text_stream(path: Path, options: FileOptions) -> Stream | None:
    """A text file, or a folder of them, as a stream, unless it can only be read whole."""
    if path.is_dir():
        return TextFolderStream(path, options)
    kind = {"delimited": TextStream, "json lines": JsonLinesStream}.get(file_format(path, options))
    return kind(path, options) if kind else None


class TextFolderStream(LinedStream):
    """The files' rows in turn. Columns are matched by name, and key=value folders add theirs."""

    def __init__(self, folder: Path, options: FileOptions) -> None:
        self.files = tuple(file for file in text_parts(folder) if file.stat().st_size)
        self._names = [file.relative_to(folder) for file in self.files]
        self._partitions = partitions_of(self._names)
        self.parts = [
            (JsonLinesStream if "json" in ending(file.name) else TextStream)(file, options)
            for file in self.files
        ]
        if not self.parts:
            raise ValueError("the files in the folder are empty")

    def within(self, memory: float) -> Self:
        changed = super().within(memory)
        changed.parts = [part.within(memory) for part in self.parts]
        return changed

    def __len__(self) -> int:
        return sum(self._lengths)

    @property
    def row_bytes(self) -> float:
        sizes = [part.row_bytes for part in self.parts]
        return max(float(np.average(sizes, weights=self._lengths)), 1)

    @property
    def fits(self) -> bool:
        left = self.memory
        for at, part in enumerate(self.parts):
            with self._naming(at):
                if (left := left - part.held_bytes(left)) < 0:
                    return False
        return True

    def whole(self) -> Table:
        tables = {}
        for at, part in enumerate(self.parts):
            with self._naming(at):
                tables[at] = part.whole()
        types = self._types_in(tables.items())
        return joined([self._labelled(table, at, types) for at, table in tables.items()])

    def pieces(self, size: int) -> Iterator[Table]:
        for at, part in enumerate(self.parts):
            for table in part.pieces(size) if self._lengths[at] else ():
                yield self._labelled(table, at, self._types)

    @functools.cached_property
    def _lengths(self) -> list[int]:
        lengths = []
        for at, part in enumerate(self.parts):
            with self._naming(at):
                lengths.append(part.survey.rows)
        if not any(lengths):
            raise ValueError("the table has no rows")
        return lengths

    @functools.cached_property
    def _types(self) -> dict[Name, pa.DataType]:
        filled = (at for at, length in enumerate(self._lengths) if length)
        return self._types_in((at, next(iter(self.parts[at].pieces(1)))) for at in filled)

    def _types_in(self, tables: Iterable[tuple[int, Table]]) -> dict[Name, pa.DataType]:
        types: dict[Name, pa.DataType] = {}
        first = None
        for at, table in tables:
            if isinstance(self.parts[at], TextStream):  # Records may leave keys out.
                first = first or (self._names[at], set(table.names))
                if odd := first[1] ^ set(table.names):
                    raise ValueError(
                        f"the files must have the same columns, but only one of {first[0]} and "
                        f"{self._names[at]} has {listed(sorted(map(repr, odd)))}. Move the file "
                        "that does not belong out of the folder"
                    )
            own = {n: column.type for n, column in zip(table.names, table.columns, strict=True)}
            own |= {k: pa.scalar(v).type for k, v in self._partitions[at].items() if k not in own}
            types |= {n: common_type([types.get(n, pa.null()), kind]) for n, kind in own.items()}
        return types

    def _labelled(self, table: Table, at: int, types: dict[Name, pa.DataType]) -> Table:
        table = with_columns_of(table, types, self._partitions[at])
        return dataclasses.replace(table, files=np.full(len(table), self._names[at], object))

    def _naming(self, at: int) -> contextlib.AbstractContextManager[None]:
        return naming(str(self._names[at]))

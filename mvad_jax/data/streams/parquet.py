"""A Parquet file, or a folder of parts, as one table."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from mvad_jax.data.columns.types import common_type, with_columns_of
from mvad_jax.data.files.folders import parquet_parts, partitions_of
from mvad_jax.data.frames import from_columns, stored_index
from mvad_jax.data.notices import listed, tell
from mvad_jax.data.streams.blocks import Block, joined, rows_of
from mvad_jax.data.streams.stream import CELL_BYTES, Stream
from mvad_jax.data.table import Name, Spelling, Table, distinct_names

_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_BUFFER_BYTES = 2**24
_PROBE_ROWS = 256
_COPIES_OF_TEXT = 4


class _Part(NamedTuple):
    path: Path
    schema: pa.Schema
    groups: list[int]
    """The rows in each row group."""
    unpacked_bytes: int
    partition: dict[str, Any]
    labels: list[str]
    """The columns that hold the index of a frame."""
    repeats_names: bool


class ParquetStream(Stream):
    """The parts' rows in turn. Columns are matched by name, and key=value folders add theirs."""

    def __init__(self, path: Path, spelling: Spelling | None = None) -> None:
        self._path, self._spelling = path, spelling or Spelling()
        self.files = tuple(_parts_of(path) if path.is_dir() else [path])
        partitions = partitions_of([file.relative_to(path) for file in self.files])
        self._parts = list(map(self._described, self.files, partitions))
        self._types = _column_types(self._parts)
        self._index = {name for part in self._parts for name in part.labels}

    def __len__(self) -> int:
        return self._rows

    @functools.cached_property
    def _rows(self) -> int:
        return sum(sum(part.groups) for part in self._parts)

    @functools.cached_property
    def row_bytes(self) -> float:
        stored = sum(part.unpacked_bytes for part in self._parts) / max(len(self), 1)
        if len(self) and not all(map(pa.types.is_primitive, self._types.values())):
            # The file may store a long text once for many rows.
            probe = next(self.pieces(_PROBE_ROWS))
            stored = max(stored, sum(column.nbytes for column in probe.columns) / len(probe))
        return max(CELL_BYTES * len(self._types), _COPIES_OF_TEXT * stored, 1)

    def whole(self) -> Table:
        tables = []
        for part in self._parts:
            # An Arrow thread that lets go of a Python object while the interpreter exits aborts it.
            in_python = any(isinstance(field.type, pa.ExtensionType) for field in part.schema)
            with self._opened(part.path) as file:
                rows = file.read(use_threads=not in_python)
                tables.append(self._as_table(rows, part, list(self._types)))
        return joined(tables)

    def pieces(self, size: int, names: Sequence[str] | None = None) -> Iterator[Table]:
        for part in self._parts:
            with self._opened(part.path) as file:
                for group in range(len(part.groups)):
                    yield from self._group(file, part, group, size, names or list(self._types))

    def pieces_with(self, name: Name) -> Iterator[Table]:
        (at,) = self.head.positions([name])
        return self.pieces(self.block_rows * len(self._types), [self.head.names[at]])

    def pieces_at(self, rows: np.ndarray) -> Iterator[Block]:
        """Only the row groups that hold any of the rows are read, and no further than the last."""
        start, names = 0, list(self._types)
        for part in self._parts:
            starts = start + np.cumsum([0, *part.groups])
            start, bounds = starts[-1], np.searchsorted(rows, starts)
            if bounds[0] == bounds[-1]:
                continue
            with self._opened(part.path) as file:
                for group in np.flatnonzero(np.diff(bounds)).tolist():
                    left = rows[bounds[group] : bounds[group + 1]] - starts[group]
                    size = min(self.block_rows, int(left[-1]) + 1)
                    for piece in self._group(file, part, group, size, names):
                        yield rows_of(piece, left[left < len(piece)])
                        if not len(left := left[left >= len(piece)] - len(piece)):
                            break

    def _group(
        self, file: Any, part: _Part, group: int, size: int, names: Sequence[str]
    ) -> Iterator[Table]:
        own = set(part.schema.names)
        stored = [name for name in names if name in own] or part.schema.names[:1]
        wanted = None if part.repeats_names else stored
        for batch in file.iter_batches(size, [group], wanted, use_threads=False):
            yield self._as_table(batch, part, names)

    def _as_table(self, rows: Any, part: _Part, names: Sequence[str]) -> Table:
        table = from_columns(rows.column_names, rows.columns)
        table = with_columns_of(table, {name: self._types[name] for name in names}, part.partition)
        return Table(table.names, table.columns, self._spelling, index=self._index)

    def _described(self, path: Path, partition: dict[str, Any]) -> _Part:
        with self._opened(path) as file:
            groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
            schema, size = file.schema_arrow, sum(group.total_byte_size for group in groups)
        if any((f.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period" for f in schema):
            import pandas as pd

            pa.array(pd.PeriodIndex([], freq="D"))  # From now on, Arrow knows the type.
            with self._opened(path) as file:
                schema = file.schema_arrow
        names = distinct_names(schema.names)
        fields = pa.schema([f.with_name(name) for f, name in zip(schema, names, strict=True)])
        own = {key: value for key, value in partition.items() if key not in names}
        rows = [group.num_rows for group in groups]
        return _Part(path, fields, rows, size, own, stored_index(schema), names != schema.names)

    @contextlib.contextmanager
    def _opened(self, path: Path) -> Iterator[Any]:
        # With a buffer, a huge row group is read page by page.
        buffer = _BUFFER_BYTES // max(len(getattr(self, "_types", ())), 64)
        with path.open("rb"), pa.OSFile(str(path)) as source:  # Python's own errors name the file.
            try:
                yield pyarrow.parquet.ParquetFile(
                    source, buffer_size=buffer, pre_buffer=False, coerce_int96_timestamp_unit="us"
                )
            except (pa.ArrowException, OSError) as error:
                if isinstance(error, MemoryError):
                    raise
                what = "it" if path == self._path else path.relative_to(self._path)
                raise ValueError(f"cannot read {what} as Parquet: {error}") from None


def _parts_of(folder: Path) -> list[Path]:
    for pattern, kind in _LOGS.items():
        if any(folder.glob(pattern)):
            raise ValueError(
                f"this is a {kind} table, whose files also hold old and deleted rows; "
                "export it as plain Parquet"
            )
    if not (parts := parquet_parts(folder)):
        raise ValueError("the folder holds no Parquet files")
    return parts


def _column_types(parts: Sequence[_Part]) -> dict[str, pa.DataType]:
    """Every part's columns, then the partitions' keys, each in a type that holds all its cells."""
    if len(parts) == 1 and not parts[0].partition:
        return dict(zip(parts[0].schema.names, parts[0].schema.types, strict=True))
    filled = [part for part in parts if sum(part.groups)] or parts
    kinds: dict[str, list[pa.DataType]] = {}
    for part in filled:
        for name, kind in zip(part.schema.names, part.schema.types, strict=True):
            kinds.setdefault(name, []).append(kind)
    for part in filled:
        for name, value in part.partition.items():
            kinds.setdefault(name, []).append(pa.scalar(value).type)
    if partial := [repr(name) for name, own in kinds.items() if len(own) < len(filled)]:
        tell(f"only some of the Parquet files have {listed(partial)}; in the others it is missing")
    return {name: common_type(own) for name, own in kinds.items()}

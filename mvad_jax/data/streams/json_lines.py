"""A JSON Lines file, parsed a stretch at a time."""

import dataclasses
import functools
from collections.abc import Iterator

import pyarrow as pa

from mvad_jax.data.columns.types import common_type, with_columns_of
from mvad_jax.data.files.json_records import read_json_lines
from mvad_jax.data.files.tables import file_format
from mvad_jax.data.streams.text import Survey, TextFileStream, line_ends
from mvad_jax.data.table import Name, Table


class JsonLinesStream(TextFileStream):
    """Every block has the keys of all lines, each in a type that holds all its values."""

    _BYTES_PER_CHARACTER = 12  # As Python's objects.

    def pieces(self, size: int) -> Iterator[Table]:
        for table, _ in self._stretches():
            if len(table):
                table = with_columns_of(table, self._surveyed[1])
                yield dataclasses.replace(table, spelling=self._options.spelling)

    @property
    def survey(self) -> Survey:
        return self._surveyed[0]

    @functools.cached_property
    def _surveyed(self) -> tuple[Survey, dict[Name, pa.DataType]]:
        rows, lengths = 0, []
        types: dict[Name, pa.DataType] = {}
        for table, length in self._stretches():
            rows += len(table)
            lengths.append(length)
            for name, column in zip(table.names, table.columns, strict=True):
                types[name] = common_type([types.get(name, pa.null()), column.type])
        return Survey(rows, lengths, list(range(len(types)))), types

    def _stretches(self) -> Iterator[tuple[Table, int]]:
        if file_format(self.files[0], self._options) == "json":  # One document among a folder's.
            yield self.whole(), self.files[0].stat().st_size
            return
        line = 1
        with self._opened() as file:
            while text := self._lines(file):
                yield read_json_lines(text, line), len(text)
                line += line_ends(text)

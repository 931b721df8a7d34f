"""A CSV or TSV file, parsed a stretch at a time."""

import contextlib
import dataclasses
import functools
import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from mvad_jax.data.files import delimited
from mvad_jax.data.files.header import Header, find_header
from mvad_jax.data.files.options import FileOptions
from mvad_jax.data.files.stray_rows import refuse_stray_rows
from mvad_jax.data.files.tables import decoding, read_table_file
from mvad_jax.data.streams.stream import CELL_BYTES, Stream
from mvad_jax.data.table import Spelling, Table

_BYTES_PER_CHARACTER = 5
_STRETCHES_IN_MEMORY = 128
_HEAD_CHARACTERS = 2**22


class _Survey(NamedTuple):
    rows: int
    lengths: list[int]
    """Of the stretches, each of which ends with a row."""
    columns: list[int]
    """The positions of those that have a name or hold anything."""


class TextStream(Stream):
    """The table that `read_table` would give."""

    def __init__(self, path: Path, options: FileOptions) -> None:
        self.files, self._options = (path,), options

    def __len__(self) -> int:
        return self._survey.rows

    @property
    def row_bytes(self) -> float:
        rows, lengths, columns = self._survey
        return max(CELL_BYTES * len(columns), _BYTES_PER_CHARACTER * sum(lengths) / max(rows, 1))

    @property
    def fits(self) -> bool:
        """By the text's length and how it starts, so that a small file is parsed only once."""
        (path,) = self.files
        with decoding(self._options.encoding), _opener(path)(path, "rb") as file:
            head = file.read(2**20)
            cells = sum(map(head.count, b",;|\t\n")) / max(len(head), 1)
            most = int(self.memory / max(_BYTES_PER_CHARACTER, CELL_BYTES * cells))
            file.seek(min(most, 2**40))  # A file system refuses a place past its own limit.
            return not file.read(1)

    def whole(self) -> Table:
        return read_table_file(self.files[0], self._options)

    def place(self, row: int) -> str:
        if self._recent and row in self._recent[0]:
            return self._recent[1].place(np.searchsorted(self._recent[0], row))
        return self[row].place(0)

    def _pieces(self, size: int) -> Iterator[Table]:
        spelling = Spelling(self._options.decimal_comma, self._options.day_first)
        with self._rows() as file:
            line = self._header.line
            for length in self._survey.lengths:
                text = file.read(length)
                table = self._parsed(text, line)
                kept = delimited.with_columns(table, self._survey.columns)
                yield dataclasses.replace(kept, spelling=spelling)
                line += _line_ends(text)

    @functools.cached_property
    def _survey(self) -> _Survey:
        """One pass that counts the rows, and meets any fault before the long work starts."""
        rows, lengths, columns, line = 0, [], set[int](), self._header.line
        keep, last = self._options.keep_lines, None
        with self._rows() as file:
            while text := self._stretch(file, line):
                table = self._parsed(text, line)
                columns.update(delimited.columns_in_use(table, self._header))
                if len(table):
                    last = delimited.with_columns(table, sorted(columns))
                    refuse_stray_rows(last, keep, at_start=not rows, at_end=False)
                rows, line = rows + len(table), line + _line_ends(text)
                lengths.append(len(text))
        if last is None:
            raise ValueError("the table has no rows")
        refuse_stray_rows(last, keep, at_start=False)
        return _Survey(rows, lengths, sorted(columns))

    def _stretch(self, file: IO[str], line: int) -> str:
        """The next whole rows. A line break within quotes does not end one."""
        size = int(self.memory / _STRETCHES_IN_MEMORY) + 1
        text = file.read(size) + file.readline()
        ends = re.escape(self._header.delimiter) + r"\r\n"
        cells = re.compile(rf'(?:(?: *+"(?:[^"]++|"")*+"|(?! *"))[^{ends}]*+(?:[{ends}]|\Z))*+')
        while '"' in text:
            seen = delimited.without_skipped(text, self._options, line)
            closed = cells.match(seen).end()  # type: ignore[union-attr]
            if closed == len(seen):
                break
            more = file.read(max(len(seen) - closed, 80)) + file.readline()
            if not more or len(seen) - closed > delimited.LONGEST_ROW:
                raise ValueError(
                    f"a quote on line {line + _line_ends(seen[:closed])} is never closed"
                )
            text += more
        return text

    def _parsed(self, text: str, line: int) -> Table:
        body = delimited.without_skipped(text, self._options, line)
        return delimited.read_rows(body, self._header._replace(line=line))

    @functools.cached_property
    def _header(self) -> Header:
        with self._opened() as file:
            head = file.read(_HEAD_CHARACTERS) + file.readline()
        delimited.check_text(head, self._options)
        return find_header(delimited.without_skipped(head, self._options), self._options)

    @contextlib.contextmanager
    def _rows(self) -> Iterator[IO[str]]:
        with self._opened() as file:
            for _ in range(self._header.line - 1):
                file.readline()
            yield file

    @contextlib.contextmanager
    def _opened(self) -> Iterator[IO[str]]:
        (path,), encoding = self.files, self._options.encoding
        with decoding(encoding), _opener(path)(path, "rt", encoding=encoding, newline="") as file:
            if file.read(1) != "\N{BYTE ORDER MARK}":
                file.seek(0)
            yield file


def _opener(path: Path) -> Any:
    return gzip.open if path.suffix.lower() == ".gz" else open


def _line_ends(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)

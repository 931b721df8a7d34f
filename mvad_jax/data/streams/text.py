"""A text file, such as CSV, parsed a stretch at a time."""

import abc
import contextlib
import dataclasses
import functools
import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from mvad_jax.data.files import delimited
from mvad_jax.data.files.header import Header, find_header
from mvad_jax.data.files.options import FileOptions
from mvad_jax.data.files.stray_rows import refuse_stray_rows
from mvad_jax.data.files.tables import decoding, opened_text, opener, read_table_file
from mvad_jax.data.streams.stream import CELL_BYTES, Stream
from mvad_jax.data.table import Table

_STRETCHES_IN_MEMORY = 128
_HEAD_CHARACTERS = 2**22


class Survey(NamedTuple):
    """What one pass over a file finds."""

    rows: int
    lengths: list[int]
    """Of the stretches, each of which ends with a row."""
    columns: list[int]
    """The positions of those that have a name or hold anything."""


class LinedStream(Stream):
    """A stream whose rows are known by their lines."""

    def place(self, row: int) -> str:
        if self._recent and row in self._recent[0]:
            return self._recent[1].place(np.searchsorted(self._recent[0], row))
        return self[row].place(0)


class TextFileStream(LinedStream):
    """The table that `read_table` would give."""

    _BYTES_PER_CHARACTER = 5

    def __init__(self, path: Path, options: FileOptions) -> None:
        self.files, self._options = (path,), options

    @property
    @abc.abstractmethod
    def survey(self) -> Survey:
        """One pass that counts the rows, and meets any fault before the long work starts."""

    def __len__(self) -> int:
        if not self.survey.rows:
            raise ValueError("the table has no rows")
        return self.survey.rows

    @property
    def row_bytes(self) -> float:
        rows, lengths, columns = self.survey
        characters = sum(lengths) / max(rows, 1)
        return max(CELL_BYTES * len(columns), self._BYTES_PER_CHARACTER * characters)

    @property
    def fits(self) -> bool:
        return self.held_bytes(self.memory) <= self.memory

    def held_bytes(self, budget: float) -> float:
        """By the text's length and how it starts, so that a small file is parsed only once."""
        (path,) = self.files
        with decoding(self._options.encoding), opener(path)(path, "rb") as file:
            head = file.read(2**20)
            cells = sum(map(head.count, b",;|\t")) or len(head.split()) - head.count(b"\n")
            cells += head.count(b"\n")
            each = max(self._BYTES_PER_CHARACTER, CELL_BYTES * cells / max(len(head), 1))
            # A gzip file's length takes unpacking, so that stops where the budget does.
            zipped = isinstance(file, gzip.GzipFile)
            return each * (
                file.seek(min(int(budget / each) + 1, 2**60)) if zipped else path.stat().st_size
            )

    def whole(self) -> Table:
        return read_table_file(self.files[0], self._options)

    def _lines(self, file: IO[str]) -> str:
        return file.read(int(self.memory / _STRETCHES_IN_MEMORY) + 1) + file.readline()

    def _opened(self) -> contextlib.AbstractContextManager[IO[str]]:
        return opened_text(self.files[0], self._options.encoding)


class TextStream(TextFileStream):
    """Delimited text."""

    def pieces(self, size: int) -> Iterator[Table]:
        with self._rows() as file:
            line = self._header.line
            for length in self.survey.lengths:
                text = file.read(length)
                table = self._parsed(text, line, quiet=True)
                kept = delimited.with_columns(table, self.survey.columns)
                yield dataclasses.replace(kept, spelling=self._options.spelling)
                line += line_ends(text)

    @functools.cached_property
    def survey(self) -> Survey:
        rows, lengths, columns, line = 0, [], set[int](), self._header.line
        keep, last = self._options.keep_lines, None
        with self._rows() as file:
            while text := self._stretch(file, line):
                table = self._parsed(text, line, quiet=bool(rows) and self._header.ragged)
                columns.update(delimited.columns_in_use(table, self._header))
                if len(table):
                    last = delimited.with_columns(table, sorted(columns))
                    refuse_stray_rows(last, keep, at_start=not rows, at_end=False)
                rows, line = rows + len(table), line + line_ends(text)
                lengths.append(len(text))
        if last is not None:
            refuse_stray_rows(last, keep, at_start=False)
        return Survey(rows, lengths, sorted(columns))

    def _stretch(self, file: IO[str], line: int) -> str:
        """The next whole rows. A line break within quotes does not end one."""
        text = self._lines(file)
        ends = re.escape(self._header.delimiter) + r"\r\n"
        cells = re.compile(rf'(?:(?: *+"(?:[^"]++|"")*+"|(?! *"))[^{ends}]*+(?:[{ends}]|\Z))*+')
        while '"' in text and not self._header.alignment:
            seen = delimited.without_skipped(text, self._options, line)
            closed = cells.match(seen).end()  # type: ignore[union-attr]
            if closed == len(seen):
                break
            more = file.read(max(len(seen) - closed, 80)) + file.readline()
            if not more or len(seen) - closed > delimited.LONGEST_ROW:
                raise ValueError(
                    f"a quote on line {line + line_ends(seen[:closed])} is never closed"
                )
            text += more
        return text

    def _parsed(self, text: str, line: int, quiet: bool) -> Table:
        body = delimited.without_skipped(text, self._options, line)
        return delimited.read_rows(
            body, self._header._replace(line=line), self._options.keep_lines, quiet
        )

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


def line_ends(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)

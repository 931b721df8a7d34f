"""Where a text file's table starts, and what separates its cells."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mvad_jax.data.files.options import FileOptions
from mvad_jax.data.notices import tell
from mvad_jax.data.table import Name

LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")

# In order of preference: a comma is the likeliest to be part of a cell.
_DELIMITERS = "\t;|,"
_SAMPLE_RECORDS = 100


class Header(NamedTuple):
    """The column names, and the shape and start of the rows below them."""

    names: list[Name]
    delimiter: str
    fields: int
    offset: int
    """The position in the text at which the rows start."""
    line: int
    """The line on which they start."""


class _Record(NamedTuple):
    cells: list[str]
    line: int
    next_line: int
    end: int

    @property
    def width(self) -> int:
        """The number of cells up to the last that is filled."""
        return max(at for at, cell in enumerate(self.cells, 1) if cell)


def find_header(text: str, options: FileOptions) -> Header:
    """Pick the delimiter that gives most records one length, and pass over any title."""
    samples = {
        delimiter: list(itertools.islice(_records(text, delimiter, options), _SAMPLE_RECORDS))
        for delimiter in options.delimiter or _DELIMITERS
    }
    delimiter = max(samples, key=lambda delimiter: _regularity(samples[delimiter]))
    if not _regularity(samples[delimiter]):
        delimiter = options.delimiter or "\t"  # One column, whose cells may hold commas.
    records = samples[delimiter]
    if not records:
        raise ValueError("the file holds no table")
    if options.header_line == 0:
        fields = _usual_length(records)
        return Header(list(range(fields)), delimiter, fields, 0, 1)
    at = 0 if options.header_line else _past_title(records)
    header, rows = records[at], records[at + 1 :] or records[at:]
    if not options.header_line and _looks_like_data(header, records[at + 1 :]):
        raise ValueError(
            f"line {header.line} looks like data, not column names. Pass --header-line 0 if the "
            "columns have no names, or else the number of their line"
        )
    if at:
        tell(f"the table starts on line {header.line}; the text above it is passed over")
    return Header(list(header.cells), delimiter, _usual_length(rows), header.end, header.next_line)


def _records(text: str, delimiter: str, options: FileOptions) -> Iterator[_Record]:
    """The records that hold anything, from the stated header line on."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for number, match in enumerate(LINE.finditer(text), 1):
            end = match.end()
            yield match.group() if number >= (options.header_line or 0) else "\n"

    reader, line = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield _Record(cells, line, reader.line_num + 1, end)
            line = reader.line_num + 1
    except csv.Error:  # A very long cell, or quotes that suit another delimiter, ends the sample.
        return


def _usual_length(records: list[_Record]) -> int:
    return Counter(len(record.cells) for record in records).most_common(1)[0][0]


def _regularity(records: list[_Record]) -> int:
    """How many records have the usual length, if the delimiter splits them at all."""
    length = _usual_length(records[len(records) // 2 :]) if records else 1
    if length == 1:
        return 0
    alike = [
        r for r in records if length in (len(r.cells), r.width, len(r.cells) + 1) and r.width > 1
    ]
    # Decimal commas split every row of a single column, but not its name.
    name_is_whole = len(records[0].cells) == 1 and len(alike) >= len(records) / 2
    decimals = length == 2 and all(cell.lstrip("-").isdigit() for r in alike for cell in r.cells)
    return 0 if name_is_whole and decimals else len(alike)


def _past_title(records: list[_Record]) -> int:
    """A title is shorter than the table's rows or, padded by a spreadsheet, mostly empty."""
    width = int(np.median([record.width for record in records[len(records) // 2 :]]))
    for at, record in enumerate(records):
        if record.width >= width or (len(record.cells) >= width and record.width > (width + 1) / 2):
            return at
    return 0


def _looks_like_data(header: _Record, rows: list[_Record]) -> bool:
    """Whether it has numbers wherever the rows do, other than rising ones such as years."""
    columns = zip(header.cells, *(row.cells for row in rows[:10]), strict=False)
    tops = [top for top, *cells in columns if cells and all(map(NUMBER.fullmatch, cells))]
    if not tops or not all(map(NUMBER.fullmatch, tops)):
        return False
    steps = np.diff([float(re.sub(r"[.,].*", "", top).rstrip("+-") or 0) for top in tops])
    counts = len(tops) > 1 and (steps == 1).all() and all(top.isdigit() for top in tops)
    return not (counts or tops == ["0"] or (len(tops) >= 10 and (steps > 0).all()))

"""Where a text file's table starts, and what separates its cells."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from mvad_jax.data.columns.index import R_ROW_NAMES
from mvad_jax.data.files.aligned import Alignment, find_alignment
from mvad_jax.data.files.options import FileOptions
from mvad_jax.data.files.preamble import Record, has_row_names, header_position
from mvad_jax.data.notices import tell
from mvad_jax.data.table import Name

LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")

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
    ragged: bool
    """Whether the file's writer is seen to leave off empty last cells."""
    alignment: Alignment | None
    """If spaces set the cells apart, how they become the `delimiter`."""


def find_header(text: str, options: FileOptions) -> Header:
    """Pick the delimiter that gives most records one length, and pass over any title."""
    samples = {
        delimiter: _sample(text, delimiter, options)
        for delimiter in options.delimiter or _DELIMITERS
    }
    delimiter = max(samples, key=lambda delimiter: _regularity(samples[delimiter]))
    if not _regularity(samples[delimiter]):
        delimiter = options.delimiter or "\t"  # One column, whose cells may hold commas.
    records = samples[delimiter]
    if alignment := _alignment(text, delimiter, records, options):
        delimiter, records = "\t", _sample(text, "\t", options, alignment)
    if not records:
        raise ValueError("the file holds no table")
    if options.header_line == 0:
        fields = max(_usual_length(records), records[0].width)
        return Header(
            [*range(fields)], delimiter, fields, 0, 1, _ragged(records, fields), alignment
        )
    at = 0 if options.header_line else header_position(records, options)
    header, rows = records[at], records[at + 1 :] or records[at:]
    if at or (alignment and not options.header_line and text[: header.end].strip().count("\n")):
        tell(f"the table starts on line {header.line}; the text above it is passed over")
    fields = max(_usual_length(rows), header.width)
    names: list[Name] = [*[R_ROW_NAMES] * has_row_names(header, rows), *header.cells]
    ragged = _ragged(rows, fields)
    return Header(names, delimiter, fields, header.end, header.next_line, ragged, alignment)


def _alignment(
    text: str, delimiter: str, records: list[Record], options: FileOptions
) -> Alignment | None:
    """Spaces come last, but before commas that split the rows and not their names."""
    sure = options.delimiter == " "
    split = _regularity(records) and (delimiter != "," or len(records[0].cells) > 1)
    if not records or (not sure and (options.delimiter or split)):
        return None
    lines = [match[0] for match in itertools.islice(LINE.finditer(text), records[-1].line)]
    found = find_alignment(lines, options.header_line, sure)
    if found and not sure and _regularity(records):
        names = lines[found.line - 1]
        return None if delimiter in names or found.line > records[0].line else found
    return found


def _ragged(rows: list[Record], fields: int) -> bool:
    return sum(len(row.cells) < fields for row in rows) >= 3


def _sample(
    text: str, delimiter: str, options: FileOptions, alignment: Alignment | None = None
) -> list[Record]:
    return list(itertools.islice(_records(text, delimiter, options, alignment), _SAMPLE_RECORDS))


def _records(
    text: str, delimiter: str, options: FileOptions, alignment: Alignment | None
) -> Iterator[Record]:
    """The records that hold anything, from the stated header line on."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for number, match in enumerate(LINE.finditer(text), 1):
            end = match.end()
            line = alignment.tabbed(match[0], number) if alignment else match[0]
            yield line if number >= (options.header_line or 0) else "\n"

    reader, line = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield Record(cells, line, reader.line_num + 1, end)
            line = reader.line_num + 1
    except csv.Error:  # A very long cell, or quotes that suit another delimiter, ends the sample.
        return


def _usual_length(records: list[Record]) -> int:
    return Counter(len(record.cells) for record in records).most_common(1)[0][0]


def _regularity(records: list[Record]) -> int:
    """How many records have the usual length, if the delimiter splits them at all."""
    length = _usual_length(records[len(records) // 2 :]) if records else 1
    named = records[0].width if records else 1
    split = sum(record.width > 1 for record in records)
    if length < named and split > 2 and all(record.width <= named for record in records):
        return split  # Rows that leave off their last cells.
    if length == 1:
        return 0
    alike = [
        r for r in records if length in (len(r.cells), r.width, len(r.cells) + 1) and r.width > 1
    ]
    # Decimal commas split every row of a single column, but not its name.
    name_is_whole = len(records[0].cells) == 1 and len(alike) >= len(records) / 2
    decimals = length == 2 and all(cell.lstrip("-").isdigit() for r in alike for cell in r.cells)
    return 0 if name_is_whole and decimals else len(alike)

"""Which of a text file's first records holds the column names."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from mvad_jax.data.columns.text import GAPS
from mvad_jax.data.files.options import FileOptions
from mvad_jax.data.notices import option

NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")
_VALUE = re.compile(r"\W*\d")
_LAST_ROWS = 25
_WORDED = re.compile(r"^\W*(?:[^\W\d]|$)|[^\W\d]{2}")


class Record(NamedTuple):
    """The cells of a line, or of several where quotes span them."""

    cells: list[str]
    line: int
    next_line: int
    end: int
    """The position in the text at which the next record starts."""

    @property
    def width(self) -> int:
        """The number of cells up to the last that is filled."""
        return next(at for at in range(len(self.cells), 0, -1) if self.cells[at - 1])


def header_position(records: list[Record], options: FileOptions) -> int:
    """Pass over a title or a logger's preamble. Where two lines could be the names, ask."""
    at = _past_title(records)
    if at and has_row_names(records[at - 1], records[at:]):
        label, *cells = records[at].cells
        values = any(map(NUMBER.fullmatch, cells)) and not _are_years(cells)
        if label == "1" or (records[at - 1].width > 1 and values):
            return at - 1
    at = _past_preamble(records, at, options)
    if _looks_like_data(records[at], records[at + 1 :]):
        raise ValueError(
            f"line {records[at].line} looks like data, not column names. Pass "
            f"{option('--header-line', 0)} if the columns have no names, or else the number of "
            "their line"
        )
    return at


def has_row_names(header: Record, rows: list[Record]) -> bool:
    """R writes a label before each row, and no name above them."""
    labelled = [row for row in rows if len(row.cells) == len(header.cells) + 1]
    labels = [
        row.cells[0] for row in labelled if not re.fullmatch(r"-?\d*[.,]0*[1-9]\d*|", row.cells[0])
    ]
    filled = sum(row.width > header.width for row in labelled)
    counted = labels == [str(at + 1) for at in range(len(labels))]
    distinct = len(set(labels)) == len(labelled) > len(rows) / 2
    return (
        distinct
        and all(header.cells[: header.width])
        and filled > (1 if counted and rows[1:] else len(rows) / 2)
    )


def _past_title(records: list[Record]) -> int:
    """A title is shorter than the table's rows or, padded by a spreadsheet, mostly empty."""
    width = int(np.median([record.width for record in records[len(records) // 2 :]]))
    for at, record in enumerate(records):
        if record.width >= width or (len(record.cells) >= width and record.width > (width + 1) / 2):
            return at
    return 0


def _past_preamble(records: list[Record], first: int, options: FileOptions) -> int:
    """Names are words, above the first row of values, in the columns that hold values."""
    rows = records[max(len(records) // 2, len(records) - _LAST_ROWS, first + 1) :]
    width = int(np.median([row.width for row in rows])) if rows else 0
    last = [[cell for row in rows for cell in _filled(row, [at])] for at in range(min(width, 50))]
    columns = [at for at, cells in enumerate(last) if cells and all(map(_VALUE.match, cells))]
    labels = [at for at, c in enumerate(last) if at not in columns and 2 * len(set(c)) < len(c)]
    seen = Counter(c for record in records[first + 1 :] for c in set(record.cells[:50]))

    def like_a_row(record: Record) -> bool:
        values = [bool(_VALUE.match(cell)) for cell in _filled(record, columns)]
        known = not labels or any(seen[cell] > 1 for cell in _filled(record, labels))
        return record.width > width / 2 and sum(values) > len(values) / 2 and known

    def like_names(at: int) -> bool:
        record, cells = records[at], _filled(records[at], columns)
        if at == first:
            return all(map(_WORDED.search, cells)) or _are_years(cells)
        # A word that stands in several rows, such as "pending", is no name.
        words = {cell for cell in cells if seen[cell] == 1 and not _VALUE.match(cell)}
        new = not labels or any(seen[cell] == 1 for cell in _filled(record, labels))
        full = record.width >= width and len(words) == len(columns) > 0
        data = record.line in options.keep_lines or any(map(NUMBER.fullmatch, record.cells[:2]))
        return full and new and not data

    # The only blank line, if words follow it, ends a preamble.
    gaps = [at for at in range(first + 2, len(records)) if _follows_a_blank(records, at, options)]
    start = gaps[0] if len(gaps) == 1 and like_names(gaps[0]) and columns[1:] + labels else first
    below = range(start + 1, len(records))
    end = next((at for at in below if like_a_row(records[at])), start + 1)
    named = list(filter(like_names, range(start, end)))
    longest = max((len(row.cells) for row in records[end:]), default=0)
    named = [at for at in named if records[at].width <= longest] or named
    named = [at for at in named if not records[at].cells[0].startswith("#")] or named[-1:]
    # One word above a table's only numbers is more likely to be a cell or a unit.
    if not named or (len(columns) == 1 and not labels and named == [first, first + 1]):
        return first
    if len(named) == 1:
        return named[0]
    lines = [records[at].line for at in (named[0], *named[1:][-2:])]
    raise ValueError(
        f"the column names may be on line {' or '.join(map(str, lines))}. Pass "
        f"{option('--header-line', 'N')} for the one that has them. If line {lines[-1]} holds "
        f"units, pass {option('--skip-line', lines[-1])}"
    )


def _filled(record: Record, columns: list[int]) -> list[str]:
    cells = (record.cells[at] for at in columns if at < len(record.cells))
    return [cell for cell in cells if cell.lower() not in GAPS]


def _follows_a_blank(records: list[Record], at: int, options: FileOptions) -> bool:
    return bool(set(range(records[at - 1].next_line, records[at].line)) - set(options.skip_lines))


def _are_years(cells: list[str]) -> bool:
    """Or other names that are rising whole numbers or dates."""
    whole = all(_VALUE.match(cell) and "." not in cell for cell in cells)
    return len(cells) > 1 and whole and cells == sorted(set(cells))


def _looks_like_data(header: Record, rows: list[Record]) -> bool:
    """Whether it has numbers wherever the rows do, other than rising ones such as years."""
    columns = zip(header.cells, *(row.cells for row in rows[:10]), strict=False)
    tops = [top for top, *cells in columns if cells and all(map(NUMBER.fullmatch, cells))]
    if not tops or not all(map(NUMBER.fullmatch, tops)):
        return False
    steps = np.diff([float(re.sub(r"[.,].*", "", top).rstrip("+-") or 0) for top in tops])
    counts = len(tops) > 1 and (steps == 1).all() and all(top.isdigit() for top in tops)
    return not (counts or tops == ["0"] or (len(tops) >= 10 and (steps > 0).all()))

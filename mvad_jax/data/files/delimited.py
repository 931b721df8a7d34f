"""Delimited text as a table of text cells, exactly as written."""

import dataclasses
import functools
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mvad_jax.data.columns.text import flags
from mvad_jax.data.files.header import LINE, Header, find_header
from mvad_jax.data.files.options import FileOptions
from mvad_jax.data.files.stray_rows import refuse_stray_rows
from mvad_jax.data.table import Name, Table, check_width

LONGEST_ROW = 2**25


def read_delimited(text: str, options: FileOptions) -> Table:
    """The table in `text`, without its title, its blank rows or the lines to be skipped."""
    check_text(text, options)
    text = without_skipped(text, options)
    header = find_header(text, options)
    table = read_rows(text[header.offset :], header)
    table = with_columns(table, columns_in_use(table, header))
    refuse_stray_rows(table, options.keep_lines)
    return table


def check_text(text: str, options: FileOptions) -> None:
    if "\0" in text[:1000]:
        raise ValueError(f"this is not {options.encoding} text; if it is text, pass its --encoding")


def without_skipped(text: str, options: FileOptions, first_line: int = 1) -> str:
    """The lines to be skipped become blank, so that the others keep their numbers."""
    if max(options.skip_lines, default=0) < first_line:
        return text
    lines = enumerate(LINE.findall(text), first_line)
    return "".join("\r\n" if at in options.skip_lines else line for at, line in lines)


def read_rows(body: str, header: Header) -> Table:
    """Every column of the rows that are not blank. `body` starts on `header.line`."""
    check_width(header.fields)
    try:
        columns, starts = _parse(body, header)
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"a row is past the limit of {LONGEST_ROW >> 20} MB, or a quote is open ({error})"
        ) from None
    if any(header.names[header.fields :]):
        raise ValueError(
            f"line {header.line - 1} names {len(header.names)} columns, but the rows have "
            f"{header.fields}"
        )
    names = [f"column {at}" if name == "" else name for at, name in enumerate(_names(header), 1)]
    return _without_blank_rows(Table(names, columns, lines=starts))


def columns_in_use(table: Table, header: Header) -> list[int]:
    """The positions of the columns that have a name or hold anything."""
    named = enumerate(zip(_names(header), table.columns, strict=True))
    return [at for at, (name, column) in named if name != "" or not _blank(column).all()]


def with_columns(table: Table, positions: list[int]) -> Table:
    names, columns = ([own[at] for at in positions] for own in (table.names, table.columns))
    return dataclasses.replace(table, names=names, columns=columns)


def _names(header: Header) -> list[Name]:
    return [*header.names, *[""] * header.fields][: header.fields]


def _parse(body: str, header: Header) -> tuple[list[pa.Array], np.ndarray]:
    """The cells by column, and the line on which each row starts."""
    quoted = '"' in body
    if quoted and any(f'{before} "' in body for before in (header.delimiter, "\n", " ")):
        body = _without_spaces_before_quotes(body, header.delimiter)
    misfits: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        misfits.append(row)
        return "skip"

    names = [str(at) for at in range(header.fields)]
    table = pyarrow.csv.read_csv(
        pa.py_buffer(body.encode() or b"\n"),
        # Only one thread knows the number of a row that does not fit.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=LONGEST_ROW),
        pyarrow.csv.ParseOptions(
            delimiter=header.delimiter,
            newlines_in_values=quoted,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
        ),
    )
    columns = [column.combine_chunks() for column in table.columns]

    fitting = np.delete(np.arange(len(table) + len(misfits)), [row.number - 1 for row in misfits])
    heights = np.ones(len(table) + len(misfits), int)
    if quoted:
        heights[fitting] += sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
    starts = header.line + np.cumsum(heights) - heights
    if heights.max(initial=1) > 1 and body.count('"') % 2 and columns[-1][-1].as_py().count("\n"):
        raise ValueError(f"a quote on line {starts[-1]} is never closed")
    for row in misfits:
        if row.text.replace(header.delimiter, "").strip():
            line = starts[row.number - 1]
            raise ValueError(
                f"line {line} has {row.actual_columns} cells where the others have "
                f"{row.expected_columns}. Mend it, or pass --skip-line {line}"
            )
    return columns, starts[fitting]


def _without_spaces_before_quotes(body: str, delimiter: str) -> str:
    """A quote opens a cell only straight after the delimiter."""
    cell = re.compile(rf'(?:(?<=[{delimiter}\r\n])|^) *("(?:[^"]|"")*+")')
    return cell.sub(r"\1", body)


def _blank(column: pa.Array) -> np.ndarray:
    return flags(pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)))


def _without_blank_rows(table: Table) -> Table:
    def narrowed(rows: np.ndarray, column: pa.Array) -> np.ndarray:
        return rows[_blank(column.take(rows))] if rows.size else rows

    blank = functools.reduce(narrowed, table.columns, np.arange(len(table)))
    return table[np.delete(np.arange(len(table)), blank)] if blank.size else table

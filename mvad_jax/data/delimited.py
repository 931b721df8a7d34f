"""Delimited text as a table of text cells, exactly as written."""

import functools
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mvad_jax.data.file_options import FileOptions
from mvad_jax.data.header import LINE, Header, find_header
from mvad_jax.data.stray_rows import refuse_stray_rows
from mvad_jax.data.table import Table, check_width
from mvad_jax.data.text import flags

_BLOCK_BYTES = 2**25


def read_delimited(text: str, options: FileOptions) -> Table:
    """The table in `text`, without its title, its blank rows or the lines to be skipped."""
    if "\0" in text[:1000]:
        raise ValueError(f"this is not {options.encoding} text; if it is text, pass its --encoding")
    if options.skip_lines:
        lines = enumerate(LINE.findall(text), 1)
        text = "".join("\r\n" if at in options.skip_lines else line for at, line in lines)
    header = find_header(text, options)
    check_width(header.fields)
    try:
        columns, starts = _parse(text[header.offset :], header)
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"a row is past the limit of {_BLOCK_BYTES >> 20} MB, or a quote is open ({error})"
        ) from None

    names = [*header.names, *[""] * (header.fields - len(header.names))]
    if any(names[header.fields :]):
        raise ValueError(
            f"line {header.line - 1} names {len(names)} columns, but the rows have {header.fields}"
        )
    named = [
        (f"column {at}" if name == "" else name, column)
        for at, (name, column) in enumerate(zip(names, columns, strict=False), 1)
        if name != "" or not _blank(column).all()
    ]
    table = Table([name for name, _ in named], [column for _, column in named], lines=starts)
    table = _without_blank_rows(table)
    refuse_stray_rows(table, options.keep_lines)
    return table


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
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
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

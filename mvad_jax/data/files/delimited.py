"""Delimited text as a table of text cells, exactly as written."""

import dataclasses
import functools
import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mvad_jax.data.columns.text import flags
from mvad_jax.data.files.header import LINE, Header, find_header
from mvad_jax.data.files.options import FileOptions
from mvad_jax.data.files.stray_rows import refuse_stray_rows
from mvad_jax.data.notices import option, tell
from mvad_jax.data.table import Name, Table, check_width, distinct_names

LONGEST_ROW = 2**25


def read_delimited(text: str, options: FileOptions) -> Table:
    """The table in `text`, without its title, its blank rows or the lines to be skipped."""
    check_text(text, options)
    text = without_skipped(text, options)
    header = find_header(text, options)
    text = text[header.offset :]  # So that memory holds it only once.
    table = read_rows(text, header, options.keep_lines)
    table = with_columns(table, columns_in_use(table, header))
    refuse_stray_rows(table, options.keep_lines)
    return table


def check_text(text: str, options: FileOptions) -> None:
    if "\0" in text[:1000]:
        raise ValueError(
            f"this is not {options.encoding} text; if it is text, pass {option('--encoding')}"
        )


def without_skipped(text: str, options: FileOptions, first_line: int = 1) -> str:
    """The lines to be skipped become blank, so that the others keep their numbers."""
    if max(options.skip_lines, default=0) < first_line:
        return text
    lines = enumerate(LINE.findall(text), first_line)
    return "".join("\r\n" if at in options.skip_lines else line for at, line in lines)


def read_rows(body: str, header: Header, keep_lines: Collection[int], quiet: bool = False) -> Table:
    """Every column of the rows that are not blank. `body` starts on `header.line`."""
    check_width(header.fields)
    if header.alignment:
        lines = enumerate(LINE.findall(body), header.line)
        body = "".join(header.alignment.tabbed(line, number) for number, line in lines)
    try:
        columns, starts, short = _parse(body, header, keep_lines)
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"a row is past the limit of {LONGEST_ROW >> 20} MB, or a quote is open ({error})"
        ) from None
    if short and not quiet:
        tell(f"the cells that short rows leave off are read as empty, as on line {short}")
    names = [f"column {at}" if name == "" else name for at, name in enumerate(_names(header), 1)]
    return _without_blank_rows(Table(distinct_names(names), columns, lines=starts))


def columns_in_use(table: Table, header: Header) -> list[int]:
    """The positions of the columns that have a name or hold anything."""
    named = enumerate(zip(_names(header), table.columns, strict=True))
    return [at for at, (name, column) in named if name != "" or not _blank(column).all()]


def with_columns(table: Table, positions: list[int]) -> Table:
    names, columns = ([own[at] for at in positions] for own in (table.names, table.columns))
    return dataclasses.replace(table, names=names, columns=columns)


def _names(header: Header) -> list[Name]:
    return [*header.names, *[""] * header.fields][: header.fields]


def _parse(
    body: str, header: Header, keep_lines: Collection[int]
) -> tuple[list[pa.Array], np.ndarray, int | None]:
    """The cells by column, the line on which each row starts, and that of the first short row."""
    quoted = '"' in body
    if quoted and any(f'{before} "' in body for before in (header.delimiter, "\n", " ")):
        body = _without_spaces_before_quotes(body, header.delimiter)
    table, misfits = _fitting_rows(body, header, quoted)
    if misfits:
        table = _with_misfits(table, misfits, header, quoted)
    columns, heights = table.columns, np.ones(len(table), int)
    del table  # Each column's chunks are then freed as soon as they are joined.
    for at, column in enumerate(columns):
        columns[at] = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    if quoted:
        heights += sum(pc.count_substring(c, "\n").fill_null(0).to_numpy() for c in columns)
    starts = header.line + np.cumsum(heights) - heights
    if columns[-1].null_count or (
        heights.max(initial=1) > 1 and body.count('"') % 2 and columns[-1][-1].as_py().count("\n")
    ):
        raise ValueError(f"a quote on line {starts[-1]} is never closed")
    filled = [row for row in misfits if row.text.replace(header.delimiter, "").strip()]
    for row in filled:
        line = starts[row.number - 1]
        unended = row.number == len(starts) and body[-1] not in "\r\n"
        short = row.actual_columns < row.expected_columns
        if not short or (line not in keep_lines and _is_doubtful(row, header.ragged, unended)):
            keep = f", or {option('--keep-line', line)} if its last cells are empty"
            raise ValueError(
                f"line {line} has {row.actual_columns} cells where the others have "
                f"{row.expected_columns}. Mend it, or pass {option('--skip-line', line)}"
                + (keep if short else "")
            )
    return columns, starts, starts[filled[0].number - 1] if filled else None


def _with_misfits(
    table: pa.Table, misfits: list[pyarrow.csv.InvalidRow], header: Header, quoted: bool
) -> pa.Table:
    """Short rows are filled up and long ones blank. A last row whose quote stays open is null."""
    mended = [
        row.text + header.delimiter * (header.fields - row.actual_columns)
        if row.actual_columns < header.fields
        else ""
        for row in misfits
    ]
    others, unclosed = _fitting_rows("\n".join([*mended, ""]), header, quoted)
    places = [row.number - 1 for row in misfits]
    order = np.r_[np.delete(np.arange(len(table) + len(misfits)), places), places].argsort()
    both = pa.concat_tables([table, others])
    return both.take(pa.array(order, mask=order >= len(order) - len(unclosed)))


def _is_doubtful(row: pyarrow.csv.InvalidRow, ragged: bool, unended: bool) -> bool:
    """Whether a short row may be a remark, or the end of a file that was cut off."""
    words = row.actual_columns == 1 and not re.match(r"\W?\d", row.text)
    remark = row.text.startswith("#") or (words and (not ragged or len(row.text.split()) > 2))
    return remark or (unended and not ragged)


def _fitting_rows(
    body: str, header: Header, quoted: bool
) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
    """The rows that have the right number of cells, and the others."""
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
            column_types=dict.fromkeys(names, pa.large_string()),
            check_utf8=False,
            null_values=[],  # No text is null, yet each column would build an index of these.
        ),
    )
    return table, misfits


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

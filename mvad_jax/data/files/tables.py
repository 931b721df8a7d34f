"""Tables from files, by their endings."""

import contextlib
import csv
import dataclasses
import gzip
import io
import json
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mvad_jax.data.files.delimited import read_delimited
from mvad_jax.data.files.options import FileOptions
from mvad_jax.data.frames import as_table, with_names
from mvad_jax.data.notices import listed, tell
from mvad_jax.data.table import Spelling, Table

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON_SUFFIXES = (".jsonl", ".ndjson")


def read_table_file(path: Path, chosen: FileOptions) -> Table:
    """Delimited text, a workbook or JSON lines. "-" is standard input."""
    if names_delimited(path):
        table = read_delimited(_read_text(path, chosen.encoding), chosen)
    elif _ending(path) in _WORKBOOK_SUFFIXES:
        chosen = chosen._replace(delimiter=",", decimal_comma=chosen.decimal_comma or False)
        table = read_delimited(_sheet_as_csv(path, chosen.sheet), chosen)
    else:
        table = _read_json_lines(_read_text(path, chosen.encoding))
    return dataclasses.replace(table, spelling=Spelling(chosen.decimal_comma, chosen.day_first))


def names_delimited(path: Path) -> bool:
    """Whether a file that is not Parquet is read as CSV or the like."""
    return _ending(path) not in (*_WORKBOOK_SUFFIXES, *_JSON_SUFFIXES)


@contextlib.contextmanager
def decoding(encoding: str, whole: bool = False) -> Iterator[None]:
    """Explain a failure to turn bytes into text. Only in the `whole` file is the line known."""
    try:
        "a".encode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known encoding") from None
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"not a whole gzip file ({error})") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        where = f"line {line}" if whole else repr(error.object[: error.end][-30:])[1:]
        raise ValueError(
            f"{where} is not {encoding} text; pass its --encoding, such as cp1252 or utf-16"
        ) from None


def _ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_text(path: Path, encoding: str) -> str:
    data = sys.stdin.buffer.read() if path == Path("-") else path.read_bytes()
    with decoding(encoding, whole=True):
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
        return data.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")


def _read_json_lines(text: str) -> Table:
    records = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            try:
                records[number] = json.loads(line)
            except json.JSONDecodeError as error:
                raise ValueError(f"line {number} is not JSON: {error.msg}") from None
            if not isinstance(records[number], dict):
                raise ValueError(f"line {number} is not a JSON object")
    if not records:
        raise ValueError("the file holds no table")
    table = with_names(as_table(list(records.values())))
    return dataclasses.replace(table, lines=np.array(list(records)))


def _sheet_as_csv(path: Path, sheet: str | None) -> str:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as book,
        ):
            names = book.sheet_names
            if sheet is not None and sheet not in names:
                raise ValueError(f"there is no sheet {sheet!r}, only {listed(names)}")
            cells = book.get_sheet_by_name(sheet or names[0], load_merged_cells=False)
            rows = cells.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"not a readable workbook ({error})") from None
    if sheet is None and len(names) > 1:
        tell(f"read the sheet {names[0]!r}; --sheet chooses from {listed(names)}")
    text = io.StringIO()
    # A workbook keeps every number as a float.
    csv.writer(text).writerows(
        [int(cell) if isinstance(cell, float) and cell % 1 == 0 else cell for cell in row]
        for row in rows
    )
    return text.getvalue()

"""Tables from files, by their endings."""

import contextlib
import dataclasses
import gzip
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from mvad_jax.data.files.delimited import LONGEST_ROW, read_delimited
from mvad_jax.data.files.folders import ending
from mvad_jax.data.files.json_records import read_json, read_json_lines
from mvad_jax.data.files.options import FileOptions
from mvad_jax.data.notices import option
from mvad_jax.data.table import Table

_FORMATS = dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook")
_FORMATS |= {".jsonl": "json lines", ".ndjson": "json lines", ".json": "json"}


def read_table_file(path: Path, chosen: FileOptions) -> Table:
    """Delimited text, a workbook or JSON. "-" is standard input."""
    match file_format(path, chosen):
        case "workbook":
            from mvad_jax.data.files.workbooks import sheet_as_csv

            chosen = chosen._replace(delimiter=",", decimal_comma=chosen.decimal_comma or False)
            table = read_delimited(sheet_as_csv(path, chosen.sheet), chosen)
        case "json":
            table = read_json(_read_text(path, chosen.encoding), chosen.sheet)
        case "json lines":
            table = read_json_lines(_read_text(path, chosen.encoding))
        case _:
            table = read_delimited(_read_text(path, chosen.encoding), chosen)
    if not table.names:
        raise ValueError("the file holds no table")
    return dataclasses.replace(table, spelling=chosen.spelling)


def file_format(path: Path, options: FileOptions) -> str:
    """By its ending. Spark and others also give JSON Lines that of JSON."""
    found = _FORMATS.get(ending(path.name), "delimited")
    if found == "json" and path.is_file():
        with opened_text(path, options.encoding) as file:
            lines = (line.strip() for line in iter(lambda: file.readline(LONGEST_ROW), ""))
            filled = filter(None, lines)
            first, second = next(filled, ""), next(filled, "")
        if first[:1] + first[-1:] + second[:1] == "{}{":
            return "json lines"
    return found


@contextlib.contextmanager
def opened_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Past any byte-order mark, and with its line ends as they are."""
    with decoding(encoding), opener(path)(path, "rt", encoding=encoding, newline="") as file:
        if file.read(1) != "\N{BYTE ORDER MARK}":
            file.seek(0)
        yield file


def opener(path: Path) -> Any:
    return gzip.open if path.suffix.lower() == ".gz" else open


@contextlib.contextmanager
def decoding(encoding: str, whole: bool = False) -> Iterator[None]:
    """Explain a failure to turn bytes into text. Only in the `whole` file is the line known."""
    try:
        "a".encode(encoding)
    except LookupError:
        raise ValueError(f"{encoding} is not a known encoding") from None
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"not a whole gzip file ({error})") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        where = f"line {line}" if whole else repr(error.object[: error.end][-30:])[1:]
        raise ValueError(
            f"{where} is not {encoding} text; pass {option('--encoding')}, such as cp1252 or utf-16"
        ) from None


def _read_text(path: Path, encoding: str) -> str:
    data = sys.stdin.buffer.read() if path == Path("-") else path.read_bytes()
    with decoding(encoding, whole=True):
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
        return data.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")

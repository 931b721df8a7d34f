"""Writing a table as CSV, TSV or Parquet."""

import contextlib
import gzip
import itertools
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.data.columns.results import RESULT_COLUMNS
from mvad_jax.data.columns.text import as_shown, as_text, in_groups, plain_floats
from mvad_jax.data.columns.types import with_type
from mvad_jax.data.files.atomic import FileKind, replacing
from mvad_jax.data.files.folders import PARQUET_SUFFIXES
from mvad_jax.data.table import Table

_UNWRITABLE = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".npy", ".npz", ".mat", ".html", ".mvad")
_BLOCK_CELLS = 2**21
_LONGEST_HEADER = 2**24
_HEADER = rb'(?:"[^"]*+"|[^"\n\0]++)*+\n'  # A quoted name may hold a line break.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_VALUE = r"^\s*[-+][\d.,'\pZ\p{Sc}%]*(?:\d[eE][-+]?\d+)?$|^-inf$|^-+$"


def _holds_scores(path: Path) -> bool:
    import pyarrow.parquet

    score = RESULT_COLUMNS[0]
    with contextlib.suppress(pa.ArrowException, OSError, EOFError, zlib.error):
        if path.name.lower().endswith(PARQUET_SUFFIXES):
            return any(name.endswith(score) for name in pyarrow.parquet.read_schema(path).names)
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            header = re.match(_HEADER, file.read(_LONGEST_HEADER))
        return header is not None and score.encode() in header[0]
    return False


SCORES_FILE = FileKind("a table of scores", _holds_scores)


def check_table_name(path: Path) -> None:
    """Refuse an ending that would promise another format."""
    if path.suffix.lower() in _UNWRITABLE:
        raise ValueError(f"{path}: scores are written as .csv, .tsv or .parquet")


def write_table(path: Path, table: Table) -> None:
    """Write atomically, in the format that the ending names. "-" is CSV on standard output."""
    write_blocks(path, [table])


def write_blocks(path: Path, blocks: Iterable[Table]) -> None:
    """The same for a table that comes some rows at a time."""
    name = path.name.lower()
    with contextlib.ExitStack() as stack:
        piped = path == Path("-")
        file = sys.stdout.buffer if piped else stack.enter_context(replacing(path, SCORES_FILE))
        if name.endswith(PARQUET_SUFFIXES):
            _write_parquet(file, iter(blocks))
            return
        if name.endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 3, file))
        delimiter = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        for count, table in enumerate(blocks):
            if not count:
                names = _cells(pa.array(map(str, table.names), pa.large_string()))
                file.write(f"{delimiter.join(names.to_pylist())}\n".encode())
            size = _BLOCK_CELLS // len(table.names) + 1
            for start in range(0, len(table), size):
                _write_rows(file, [cells.slice(start, size) for cells in table.columns], delimiter)


def without_apostrophes(cells: pa.Array) -> pa.Array:
    """Cells that were read from an output, without what kept a spreadsheet from running them."""
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return cells
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    rest = pc.utf8_slice_codeunits(cells, 1)
    added = pc.and_(pc.starts_with(cells, "'"), pc.match_substring_regex(rest, _FORMULA))
    return pc.if_else(added, rest, cells)


def _write_parquet(file: IO[bytes], blocks: Iterator[Table]) -> None:
    import pyarrow.parquet

    first = next(blocks)
    # Later blocks may fill a column that starts with no cell, and so with no type.
    kinds = [pa.large_string() if pa.types.is_null(c.type) else c.type for c in first.columns]
    schema = pa.schema(zip(map(str, first.names), kinds, strict=True))
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        for table in itertools.chain([first], blocks):
            writer.write_table(pa.table([*map(with_type, table.columns, kinds)], schema=schema))


def _write_rows(file: IO[bytes], columns: list[pa.Array], delimiter: str) -> None:
    # Arrow's own writer would quote every cell that was read as text, numbers included.
    def safe_columns(group: Sequence[pa.Array], together: pa.Array) -> list[pa.Array]:
        safe, count = _cells(together), len(group[0])
        return [safe.slice(at * count, count) for at in range(len(group))]

    cells = in_groups(safe_columns, [as_text(as_shown(column)) for column in columns])
    rows = _joined(*cells, between=delimiter)
    file.write(_characters(_joined(rows, "\n")))


def _cells(column: pa.Array) -> pa.Array:
    """Cells as CSV text, with an apostrophe before any that a spreadsheet would run."""
    cells = column.fill_null("")
    if plain_floats(cells) is not None:  # The bulk of most files needs no closer look.
        return cells
    runs = pc.and_not(*(pc.match_substring_regex(cells, p) for p in (_FORMULA, _SIGNED_VALUE)))
    cells = pc.if_else(runs, _joined("'", cells), cells)
    quoted = _joined('"', pc.replace_substring(cells, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(cells, '[",;\t\r\n]'), quoted, cells)


def _joined(*parts: pa.Array | str, between: str = "") -> pa.Array:
    texts = (
        pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, between)
    )
    return pc.binary_join_element_wise(*texts)


def _characters(texts: pa.Array) -> pa.Buffer:
    """The bytes of all the texts, end to end."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[[texts.offset, texts.offset + len(texts)]]
    return data[bounds[0] : bounds[1]]

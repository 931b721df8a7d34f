"""Columns that hold several: records, vectors, and amounts in units that do not convert."""

import ast
import contextlib
import dataclasses
import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.data.columns import text
from mvad_jax.data.columns.numbers import Amounts
from mvad_jax.data.frames import arrow_column
from mvad_jax.data.notices import listed, tell
from mvad_jax.data.table import Name, Table, distinct_names

Shape = dict[str, Any] | int | list[str] | None
"""A record's fields with their shapes, a vector's length, a list of units, or None for a value."""

_SAMPLE_ROWS, _PROBE_ROWS = 2000, 16
_MOST_FIELDS = 1000  # More are keys into something, not names.
_ENTRIES = r"""(?:[-+\d\s.,e'"]|nan?|inf|none|null)*"""
_VECTOR = rf"[\[{{]{_ENTRIES}\d{_ENTRIES}[\]}}]|\({_ENTRIES}\d, {_ENTRIES}\)"
_RECORD = r"(?s)\{\s*[\"'}].*"
_AMOUNT = r"\D*\d(?:\D?\d)*\D*"


def shapes_of(table: Table, whole: Collection[Name] = ()) -> dict[Name, Shape]:
    """The shape of each column that has parts, but for those that are to stay `whole`."""
    columns = {n: c for n, c in zip(table.names, table.columns, strict=True) if n not in whole}
    texts = [name for name, column in columns.items() if pa.types.is_large_string(column.type)]
    heads = text.plain_columns([columns[name][:_PROBE_ROWS] for name in texts])
    for name, head in zip(texts, heads, strict=True):
        if head is not None and not np.isnan(head).all():
            del columns[name]
    return {name: shape for name, column in columns.items() if (shape := _shape(column))}


def in_parts(table: Table, shapes: Mapping[Name, Shape], quiet: bool = False) -> Table:
    """The table with parts, such as "usage.cpu", "pixel[3]" or "price (EUR)", for those columns."""
    found = {table.find(name): (name, shape) for name, shape in shapes.items()}
    parts: list[tuple[Name, pa.Array]] = []
    for at, (name, column) in enumerate(zip(table.names, table.columns, strict=True)):
        name, shape = found.get(at, (name, None))
        parts += _parts(None if quiet else table, name, column, shape)
    names = distinct_names([name for name, _ in parts])
    return dataclasses.replace(table, names=names, columns=[column for _, column in parts])


def parts_of(name: Name, shapes: Mapping[Name, Shape]) -> list[Name]:
    """The names that stand for a column or a field: its parts', or else its own."""
    parts = in_parts(Table(list(shapes), [pa.nulls(0)] * len(shapes)), shapes).names
    start = re.compile(re.escape(str(name).strip()) + r"(\.|\[| \()", re.IGNORECASE)
    return [part for part in parts if start.match(str(part))] or [name]


def _shape(column: pa.Array) -> Shape:
    if pa.types.is_dictionary(column.type) or not (_is_text(column) or _is_nested(column)):
        return None
    if len(column) > _SAMPLE_ROWS:
        filled = _filled(column).nonzero()[0]
        column = column.take(filled[:: len(filled) // _SAMPLE_ROWS + 1])
    column = column.filter(_filled(column))

    def mostly(pattern: str) -> bool:
        return _is_text(column) and text.matches(column, pattern).mean() >= 0.8

    if not len(column) or not (_is_nested(column) or mostly(r"(?s).*[\d{].*")):
        return None
    if pa.types.is_struct(column.type) or pa.types.is_map(column.type) or mostly(_RECORD):
        fields = _fields(_records(column))
        return {k: _shape(c) for k, c in fields.items()} if len(fields) <= _MOST_FIELDS else None
    if _is_nested(column) or mostly(_VECTOR):
        lengths = _lengths(_vectors(column))
        length = int(np.bincount(lengths).argmax())
        return length if (lengths == length).mean() >= 0.95 else None
    if mostly(_AMOUNT):
        units = Amounts(text.distinct(column)).units()
        common = [unit for unit, count in units.items() if count >= max(2, len(column) / 100)]
        return common if len(common) > 1 and sum(units.values()) >= 0.8 * len(column) else None
    return None


def _parts(
    table: Table | None, name: Name, column: pa.Array, shape: Shape
) -> Iterator[tuple[Name, pa.Array]]:
    if isinstance(shape, dict):
        records = _records(column)
        _check(table, name, column, text.flags(records.is_valid()), "records")
        fields = _fields(records)
        for key, own in shape.items():
            cells = fields[key] if key in fields else pa.nulls(len(column))
            yield from _parts(table, f"{name}.{key}", cells, own)
    elif isinstance(shape, int):
        vectors = _vectors(column)
        sound = _lengths(vectors) == shape
        _check(table, name, column, sound, f"vectors of {shape:,} numbers")
        values = arrow_column(pc.list_flatten(vectors.filter(sound)))
        starts = (np.cumsum(sound) - 1) * shape
        for at in range(shape):
            yield f"{name}[{at}]", values.take(pa.array(starts + at, mask=~sound))
    elif shape:
        cells = text.distinct(column)
        amounts, column = Amounts(cells), text.as_text(column)
        others = [cells.spread(amounts.written_in(unit), False) for unit in shape[1:]]
        for unit, own in zip(shape, [~np.any(others, 0), *others], strict=True):
            yield f"{name} ({unit})", pc.if_else(own, column, None)
    else:
        yield name, column


def _check(table: Table | None, name: Name, column: pa.Array, sound: np.ndarray, noun: str) -> None:
    if table is not None and (rows := np.flatnonzero(_filled(column) & ~sound)).size:
        places = listed(map(table.place, rows[:3]))
        if table.origin is None and not sound.any():
            raise ValueError(f"column {name!r} should hold {noun}, but does not in {places}")
        if table.is_news(name):
            tell(f"column {name!r}: cells that are not {noun} are read as missing, as in {places}")


def _records(column: pa.Array) -> pa.Array:
    """Null where a cell holds no record. Text may spell one as JSON or Python does."""
    if pa.types.is_struct(column.type):
        return column
    if pa.types.is_map(column.type):
        cells = text.python_cells(column)
        return arrow_column([c if c is None else {str(k): v for k, v in c} for c in cells])
    return arrow_column([*map(_record, text.as_text(column).fill_null("").to_pylist())])


def _record(cell: str) -> dict[str, Any] | None:
    for parse in (json.loads, ast.literal_eval) if cell.startswith("{") else ():
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(record := parse(cell), dict):
                return record
    return None


def _fields(records: pa.Array) -> dict[str, pa.Array]:
    if not pa.types.is_struct(records.type):
        return {}
    return {f.name: arrow_column(c) for f, c in zip(records.type, records.flatten(), strict=True)}


def _vectors(column: pa.Array) -> pa.Array:
    """Lists, with null where a cell is not one of numbers. Text may spell one in brackets."""
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if (kind := getattr(column.type, "value_type", None)) is not None and _is_nested(column):
        tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
        if any(test(kind) for test in tests):
            return column
    cells = text.as_text(column)
    cells = pc.if_else(text.matches(cells, _VECTOR), cells, None)
    cells = pc.utf8_trim(cells, "[]{}(), \r\n'\"")
    return pc.split_pattern_regex(cells, r"""[,\s'"]+""")


def _lengths(vectors: pa.Array) -> np.ndarray:
    return pc.list_value_length(vectors).fill_null(0).to_numpy()


def _filled(column: pa.Array) -> np.ndarray:
    filled = text.flags(column.is_valid())
    return filled & ~text.flags(pc.is_in(column, text.PLAIN_GAPS)) if _is_text(column) else filled


def _is_text(column: pa.Array) -> bool:
    return pa.types.is_large_string(column.type)


def _is_nested(column: pa.Array) -> bool:
    return pa.types.is_nested(column.type) or isinstance(column.type, pa.FixedShapeTensorType)

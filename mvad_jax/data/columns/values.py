"""The values of a table's number and date columns, whether they come typed or as text."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.data.columns import text
from mvad_jax.data.columns.dates import read_dates, typed_seconds
from mvad_jax.data.columns.numbers import Amounts, doubtful_numbers, plain_numbers
from mvad_jax.data.columns.readings import Readings
from mvad_jax.data.columns.units import Denomination, conversion
from mvad_jax.data.notices import listed, option, tell
from mvad_jax.data.table import Name, Table


class _Notation(NamedTuple):
    noun: str
    doubtful: Callable[[Readings], np.ndarray]
    question: str
    answers: tuple[str, str]


_NUMBERS = _Notation(
    "number",
    doubtful_numbers,
    "may have a decimal mark or a thousands separator",
    ("--decimal-comma", "--decimal-point"),
)
_DATES = _Notation(
    "date",
    lambda readings: readings.two_faced,
    "may start with the day or with the month",
    ("--day-first", "--month-first"),
)


def is_moment(column: pa.Array) -> bool:
    """Whether Arrow types the column as dates or times."""
    tests = pa.types.is_timestamp, pa.types.is_date, pa.types.is_time
    return text.is_period(column) or any(test(column.type) for test in tests)


def is_quantity(column: pa.Array) -> bool:
    """Whether Arrow types the column as numbers or durations."""
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration
    return any(test(column.type) for test in tests)


def quantities(column: pa.Array) -> np.ndarray:
    """The values of a typed column of numbers, or of durations in seconds."""
    return typed_seconds(column) if pa.types.is_duration(column.type) else text.floats(column)


def number_columns(
    table: Table, usual: bool | None, known: Mapping[Name, Denomination] | None
) -> tuple[list[np.ndarray], bool | None, dict[Name, Denomination]]:
    """Every column as numbers, whether they have decimal commas, and what they are counted in.

    `usual` settles a doubt about the comma. Values are brought to the units that are `known`.
    """
    denominations = dict(known or {})

    def read(name: Name, cells: text.Distinct) -> Readings:
        amounts = Amounts(cells)
        if any(own := amounts.denomination(denominations.get(name, Denomination()))):
            denominations[name] = own
        return amounts.readings(None if known is None else own)

    def typed_values(name: Name, column: pa.Array) -> np.ndarray:
        if not pa.types.is_duration(column.type):
            return quantities(column)
        unit = denominations.setdefault(name, Denomination("s")).unit
        return quantities(column) * np.nan_to_num(conversion("s", unit)[0], nan=1)

    stated = table.spelling.decimal_comma
    typed = [is_quantity(column) or pa.types.is_boolean(column.type) for column in table.columns]
    texts = [text.as_text(c) for c, own in zip(table.columns, typed, strict=True) if not own]
    plain = [None] * len(texts) if stated else plain_numbers(texts)
    in_turn = iter(plain)
    found = [
        typed_values(name, column) if is_typed else next(in_turn)
        for name, column, is_typed in zip(table.names, table.columns, typed, strict=True)
    ]
    points = any(
        values is not None and (np.modf(values)[0] != 0)[~np.isnan(values)].any()
        for values in plain
    )
    seen = {False} if points else set()
    return *_completed(table, found, read, _NUMBERS, stated, seen, usual), denominations


def date_columns(table: Table, usual: bool | None) -> tuple[list[np.ndarray], bool | None]:
    """Every column as seconds since 1970, and whether days come first. `usual` settles a doubt."""
    found = [typed_seconds(column) if is_moment(column) else None for column in table.columns]
    stated = table.spelling.day_first
    return _completed(
        table, found, lambda _, cells: read_dates(cells), _DATES, stated, set(), usual
    )


def words_in(table: Table, values: list[np.ndarray]) -> dict[Name, text.Distinct]:
    """For each column that has any, the cells that hold something but were given no value."""
    words = {}
    for name, column, own in zip(table.names, table.columns, values, strict=True):
        if is_quantity(column) or not (rows := np.flatnonzero(np.isnan(own))).size:
            continue
        if (cells := text.distinct(column.take(rows), text.PLACEHOLDERS)).counts.any():
            codes = np.full(len(own), -1)
            codes[rows] = cells.codes
            words[name] = cells._replace(codes=codes)
    return words


def _completed(
    table: Table,
    found: list[np.ndarray | None],
    read: Callable[[Name, text.Distinct], Readings],
    notation: _Notation,
    stated: bool | None,
    seen: set[bool],
    usual: bool | None,
) -> tuple[list[np.ndarray], bool | None]:
    """Read the columns not yet `found`. A column follows its own cells, or else the table's."""
    readings = {
        at: read(table.names[at], text.distinct(table.columns[at], text.PLACEHOLDERS))
        for at, values in enumerate(found)
        if values is None
    }
    seen = seen | {r.evidence for r in readings.values() if r.evidence is not None}
    shared = _first_known(stated, next(iter(seen)) if len(seen) == 1 else None, usual)
    columns = []
    for at, (name, values) in enumerate(zip(table.names, found, strict=True)):
        if values is None:
            convention = _first_known(stated, readings[at].evidence, shared)
            _check(table, name, readings[at], notation, convention)
            values = readings[at].values(convention)
        columns.append(values)
    return columns, shared


def _check(
    table: Table, name: Name, readings: Readings, notation: _Notation, convention: bool | None
) -> None:
    cells = readings.cells

    def quoted(row: int) -> str:
        cell = pc.utf8_slice_codeunits(cells.texts[cells.codes[row]], 0, 40).as_py()
        return f"{cell!r} ({table.place(row)})"

    if convention is None and (doubtful := notation.doubtful(readings)).any():
        example = quoted(int(cells.spread(doubtful, False).argmax()))
        raise ValueError(
            f"column {name!r}: {example} {notation.question}. "
            f"Pass {' or '.join(map(option, notation.answers))}, or convert the column"
        )
    noun = notation.noun
    unit = f" in {readings.unit}" if readings.unit else ""
    if (rows := readings.unreadable_rows(convention)).size:
        examples = listed(map(quoted, rows[:3]))
        if table.origin is not None:  # A part says nothing of the rest, and is one of many.
            if table.is_news(name):
                tell(
                    f"column {name!r}: cells that are not a {noun}{unit} are read as missing, "
                    f"such as {examples}"
                )
            return
        if len(rows) == cells.counts.sum():
            raise ValueError(f"column {name!r} should hold {noun}s{unit}, not {examples}")
        count = f"{len(rows):,} cells are" if len(rows) > 1 else "1 cell is"
        tell(f"column {name!r}: {count} not a {noun}{unit}, and read as missing: {examples}")


def _first_known(*choices: bool | None) -> bool | None:
    return next((choice for choice in choices if choice is not None), None)

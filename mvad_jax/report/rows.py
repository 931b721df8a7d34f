"""The highest rows as their owner wrote them, with the guilty cells marked."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mvad_jax.data.columns.index import index_columns
from mvad_jax.data.columns.parts import Shape, in_parts, parts_of
from mvad_jax.data.columns.results import earlier_results
from mvad_jax.data.columns.text import as_shown, python_cells
from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.encoders.encoder import Encoder
from mvad_jax.data.encoders.images import ImageEncoder
from mvad_jax.data.encoders.photographs import PhotoEncoder
from mvad_jax.data.encoders.tables import ColumnEncoder
from mvad_jax.data.encoders.views import Views, table_encoders
from mvad_jax.data.frames import as_table, with_names
from mvad_jax.data.notices import column_title, figure_text
from mvad_jax.data.opening import read_whole
from mvad_jax.data.streams.stream import Stream
from mvad_jax.data.table import Dataset, Name, Table
from mvad_jax.report.privacy import is_among
from mvad_jax.report.wording import Cause

_ALL_IN_SIGHT = 6
_MOST_COLUMNS = 40
_MOST_IDENTIFIERS = 2


class Column(NamedTuple):
    """One column of the shown rows."""

    title: str
    view: Any
    """None unless each view came as a table of its own."""
    cells: list[str | None]
    causes: list[Cause | None]
    """Why each cell is marked, if it is."""
    left_out: str | None


def places_in(data: Any, private: Collection[Name] = ()) -> Callable[[int], str]:
    """Names a row as the owner of `data` would look it up."""
    if isinstance(data, Table | Stream):
        return data.place
    if isinstance(data, Dataset) and "file" in data.columns and not is_among("file", private):
        return lambda row: str(data.columns["file"][row])
    if (
        isinstance(data, pd.DataFrame | pd.Series)
        and not data.index.equals(pd.RangeIndex(len(data)))
        and not any(is_among(name, private) for name in data.index.names)
    ):
        return lambda row: f"index {data.index[row]}"
    return lambda row: f"row {row}"


def columns_of(
    encoder: Encoder,
    data: Any,
    rows: np.ndarray,
    causes: list[list[Cause]],
    private: Collection[Name],
) -> list[Column]:
    """The columns of `data`, less the `private` ones, at these `rows`, which have `causes`."""
    columns = []
    for view, table, encoders in _tables(encoder, data, rows):
        marks: dict[tuple[int, int], Cause] = {}
        for row, found in enumerate(causes):
            for cause in (cause for cause in found if cause.view in encoders):
                marks[row, table.positions([cause.column])[0]] = cause
        left_out = {name: why for own in encoders.values() for name, why in own.left_out.items()}
        used = {name for own in encoders.values() for name in own.used}
        # An earlier run's reasons may quote a column that is private now.
        hidden = [*private, *(name for name in earlier_results(table.names) if name not in used)]
        shapes = _shapes(encoders.values())
        hidden += [part for name in private for part in parts_of(name, shapes)]
        for at, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
            if is_among(name, hidden):
                continue
            marked = [marks.get((row, at)) for row in range(len(rows))]
            texts = list(map(_cell_text, python_cells(as_shown(cells))))
            columns.append(Column(column_title(name), view, texts, marked, left_out.get(name)))
    return columns


def worth_showing(columns: list[Column]) -> list[Column]:
    """Of a wide table: an identifier or two, every guilty column, then others while they fit."""
    if len(columns) <= _ALL_IN_SIGHT:
        return columns
    # Higher rows count for more, so that their marks are in sight without scrolling.
    blame = [sum(1 / rank for rank, cause in enumerate(c.causes, 1) if cause) for c in columns]
    guilty = sorted((at for at, total in enumerate(blame) if total), key=lambda at: -blame[at])
    naming = [at for at, c in enumerate(columns) if c.left_out in ("identifier", "row number")]
    first = [*naming[:_MOST_IDENTIFIERS], *guilty]
    order = list(dict.fromkeys([*first, *range(len(columns))]))
    return [columns[at] for at in order[: max(len(first), _MOST_COLUMNS)]]


def _tables(
    encoder: Encoder, data: Any, rows: np.ndarray
) -> list[tuple[Any, Table, Mapping[Any, ColumnEncoder]]]:
    """Each table in `data`, with its view and the encoders that read it."""
    if isinstance(encoder, ImageEncoder | PhotoEncoder):
        known = data.columns if isinstance(data, Dataset) else data
        return [(None, _at(known, rows), {})] if isinstance(known, Table | dict) and known else []
    encoders = table_encoders(encoder)
    if isinstance(data, Views):
        data = data.tables
    elif getattr(encoder, "one_table", True):
        return [(None, _as_trained(data, rows, list(encoders.values())), encoders)]
    parts = data if isinstance(data, Mapping) else dict(zip(encoders, data, strict=True))
    return [
        (view, _as_trained(parts[view], rows, [own]), {view: own})
        for view, own in encoders.items()
        if parts[view] is not None
    ]


def _as_trained(data: Any, rows: np.ndarray, encoders: list[ColumnEncoder]) -> Table:
    """The rows, under the training table's names where columns are matched by position."""
    if isinstance(data, TypedTable):
        typed, (encoder,) = data[rows], encoders
        names = [*encoder.used, *typed.watched]
        return with_names(as_table({name: typed.shown(name) for name in names}))
    table = _at(data, rows)
    used: list[Name] = [name for encoder in encoders for name in encoder.used]
    named = in_parts(table, _shapes(encoders), quiet=True)
    try:
        named.positions(used)
    except ValueError:
        names = encoders[0].layout.names
        if len(table.names) > len(names):
            index = index_columns(table)
            table = table.select([name for name in table.names if name not in index])
        table = dataclasses.replace(table, names=[*names, *table.names[len(names) :]])
        return in_parts(table, _shapes(encoders), quiet=True)
    return named


def _shapes(encoders: Iterable[ColumnEncoder]) -> dict[Name, Shape]:
    return {name: shape for own in encoders for name, shape in own.layout.shapes.items()}


def _at(data: Any, rows: np.ndarray) -> Table:
    return with_names(as_table(read_whole(data))[rows])


def _cell_text(value: Any) -> str | None:
    if value is None or value != value or value == "":
        return None
    return figure_text(value, 6) if isinstance(value, float) else str(value)

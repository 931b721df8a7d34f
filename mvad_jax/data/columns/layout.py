"""The role of each training column, and reading any later table in those roles."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from mvad_jax.data.columns.fences import Fence
from mvad_jax.data.columns.results import earlier_results
from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.columns.units import Denomination
from mvad_jax.data.frames import as_table, series_as_row, with_names
from mvad_jax.data.notices import listed
from mvad_jax.data.table import Name, Table
from mvad_jax.storable import storable

COLUMN_TYPES = ("number", "category", "date", "ignore")
_FIELDS = {"number": "numbers", "category": "categories", "date": "dates"}
_MOST_CATEGORIES = 5_000_000


@storable
@dataclasses.dataclass(frozen=True)
class Layout:
    """What the training table held. It decides how later tables are read, however short."""

    names: list[Name]
    numbers: list[Name]
    categories: list[Name] = dataclasses.field(default_factory=list)
    dates: list[Name] = dataclasses.field(default_factory=list)
    left_out: dict[Name, str] = dataclasses.field(default_factory=dict)
    decimal_comma: bool | None = None
    day_first: bool | None = None
    denominations: dict[Name, Denomination] | None = None
    """The units of the number columns that have any. Format 1 knew of none, and has None."""
    shapes: dict[Name, Any] = dataclasses.field(default_factory=dict)
    """How those of the `names` that have parts are taken apart. The roles name the parts."""
    watched: dict[Name, str] = dataclasses.field(default_factory=dict)
    """The type of each column that is left out, but checked wherever a table has it."""
    fences: dict[Name, Fence] = dataclasses.field(default_factory=dict)
    """Of the dates, the calendar parts and the watched numbers."""

    @classmethod
    def of_matrix(cls, width: int) -> "Layout":
        """Measurements that are named by position."""
        return cls(list(range(width)), list(range(width)), denominations={})

    @property
    def used(self) -> list[Name]:
        """The columns that become features, in the features' order."""
        return [*self.numbers, *self.categories, *self.dates]

    @functools.cached_property
    def places(self) -> dict[Name, int]:
        """The order of the used columns, and after them of the watched ones."""
        return {name: at for at, name in enumerate([*self.used, *self.watched])}

    def kind_of(self, name: Name) -> str:
        """Whether a used or watched column is read as a "number", a "category" or a "date"."""
        others = "date" if name in self.dates else "category"
        return self.watched.get(name, "number" if self.places[name] < len(self.numbers) else others)

    def read(self, data: Any) -> TypedTable:
        """New rows, with columns matched by name or, where either side has none, by position."""
        if isinstance(data, TypedTable):
            return data
        data = series_as_row(data, self.names)
        table = as_table([data] if self._is_record_of_vectors(data) else data)
        if isinstance(table, np.ndarray):
            if table.shape == (0, 1):
                table = np.empty((0, len(self.names)))
            self._check_width(table.shape[1])
            if self.numbers == self.names:
                return TypedTable(self, table)
        table = self._named(with_names(table))
        if self.shapes:
            from mvad_jax.data.columns.parts import in_parts

            table = in_parts(table, self.shapes)
        return self._with_watched(self.typed(table.select(self.used)), table)

    def _with_watched(self, typed: TypedTable, table: Table) -> TypedTable:
        """A watched column may be absent, or be written in a way that cannot be read."""
        watched, words = {}, dict(typed.words)
        for name, kind in self.watched.items():
            roles: Any = {field: [name] * (own == kind) for own, field in _FIELDS.items()}
            with contextlib.suppress(ValueError):
                alone = dataclasses.replace(self, watched={}, **roles).typed(table.select([name]))
                watched[name] = alone.column(name)
                words |= alone.words
        return dataclasses.replace(typed, watched=watched, words=words)

    def _is_record_of_vectors(self, data: Any) -> bool:
        """Other records have a single value somewhere, which tells them from dicts of columns."""
        if not isinstance(data, Mapping):
            return False
        cells = [data[n] for n, shape in self.shapes.items() if type(shape) is int and n in data]
        firsts = (next(iter(own), None) for own in cells if isinstance(own, Iterable))
        return any(isinstance(first, Real) and not np.isnan(float(first)) for first in firsts)

    def _named(self, table: Table) -> Table:
        """The table under the training names, if it is matched by position."""
        from mvad_jax.data.columns.index import R_ROW_NAMES, index_columns

        width = len(table.names)
        if table.names[:1] == [R_ROW_NAMES] and self.names == [*table.names[1:], f"column {width}"]:
            return dataclasses.replace(table, names=self.names)  # As format 1 read R's files.
        needed = {str(name) for name in self.names if name not in self.left_out}
        unnamed = _positional(self.names) != _positional(table.names)
        if not unnamed or needed <= set(map(str, table.names)):
            return table
        if width > len(self.names):
            index = index_columns(table)
            table = table.select([name for name in table.names if name not in index])
        self._check_width(len(table.names))
        return dataclasses.replace(table, names=self.names)

    def _check_width(self, width: int) -> None:
        if width != len(self.names):
            names = "" if _positional(self.names) else f" ({listed(self.names)})"
            raise ValueError(
                f"expected {len(self.names)} columns{names} as in training, but got {width}; "
                f"a single row has the shape (1, {len(self.names)})"
            )

    def typed(self, table: Table) -> TypedTable:
        """The used columns of a table that has them under these names."""
        from mvad_jax.data.columns import text, values

        numbers, comma, denominations = values.number_columns(
            table.select(self.numbers), self.decimal_comma, self.denominations
        )
        dates, day_first = values.date_columns(table.select(self.dates), self.day_first)
        return TypedTable(
            dataclasses.replace(
                self, decimal_comma=comma, day_first=day_first, denominations=denominations
            ),
            np.array(numbers, float).reshape(len(numbers), len(table)).T,
            [text.distinct(column) for column in table.select(self.categories).columns],
            dates,
            words=values.words_in(table.select([*self.numbers, *self.dates]), [*numbers, *dates]),
        )


def read_training_table(data: Any, column_types: Mapping[Name, str] | None = None) -> TypedTable:
    """Decide each column's role. Every column of a numeric array is taken as a measurement."""
    table = as_table(data)
    if not len(table):
        raise ValueError("the table has no rows")
    if isinstance(table, np.ndarray) and not column_types:
        typed = TypedTable(Layout.of_matrix(table.shape[1]), table)
    else:
        typed = _with_roles(with_names(table), column_types or {})
    if not typed.layout.used:
        reasons = listed(f"{name} ({why})" for name, why in typed.layout.left_out.items())
        raise ValueError(
            f"no column can be used: {reasons or 'the table has none'}. "
            "Setting a column's type (column_types, or --type) makes it count"
        )
    return typed


def _with_roles(table: Table, column_types: Mapping[Name, str]) -> TypedTable:
    import pyarrow as pa

    from mvad_jax.data.columns import parts, roles
    from mvad_jax.data.columns.index import index_columns

    index = index_columns(table)
    whole = [table.find(n) for n, kind in column_types.items() if kind in ("category", "ignore")]
    shapes = parts.shapes_of(table, [*index, *(table.names[at] for at in whole if at is not None)])
    column_types = {p: kind for n, kind in column_types.items() for p in parts.parts_of(n, shapes)}
    names, table = table.names, parts.in_parts(table, shapes)

    chosen = [table.names[at] for at in table.positions(list(column_types))]
    stated = dict(zip(chosen, column_types.values(), strict=True))
    results = [name for name in earlier_results(table.names) if name not in stated]
    index = [name for name in index if name not in stated]
    stated |= dict.fromkeys([*results, *index], "ignore")
    by_kind: dict[str, list[Name]] = {kind: [] for kind in COLUMN_TYPES}
    rest = table.select([name for name in table.names if name not in stated])
    kinds = stated | dict(
        zip(rest.names, roles.written_kinds(rest.names, rest.columns), strict=True)
    )
    for name in table.names:
        by_kind[kinds[name]].append(name)
    numbers, categories, dates, ignored = by_kind.values()
    names = [name for name in names if name not in index]
    typed = Layout(names, numbers, categories, dates, denominations={}, shapes=shapes).typed(table)
    pa.default_memory_pool().release_unused()  # Arrow would keep the room of a copy of the numbers.

    verdicts = {
        name: roles.verdict(name, kinds[name], typed.column(name), table, name in stated)
        for name in typed.layout.used
    }
    reasons = {name: verdict.reason for name, verdict in verdicts.items()}
    watched = {name: kinds[name] for name, why in reasons.items() if why not in (None, "empty")}
    reasons |= dict.fromkeys(ignored, "as asked") | dict.fromkeys(results, "earlier result")
    reasons |= dict.fromkeys(index, "index")
    left_out = {name: why for name in table.names if (why := reasons.get(name))}

    def kept(names: list[Name], columns: Any) -> list[Any]:
        return [column for name, column in zip(names, columns, strict=True) if name not in left_out]

    layout = dataclasses.replace(
        typed.layout,
        numbers=kept(numbers, numbers),
        categories=kept(categories, categories),
        dates=kept(dates, dates),
        left_out=left_out,
        watched=watched,
        fences={name: verdict.fence for name, verdict in verdicts.items() if verdict.fence},
    )
    for name, cells in kept(categories, zip(categories, typed.categories, strict=True)):
        if len(cells.counts) > _MOST_CATEGORIES:
            raise ValueError(
                f"column {name!r} has {len(cells.counts):,} categories, past the limit of "
                f"{_MOST_CATEGORIES:,}; leave it out"
            )
    places = kept(numbers, range(len(numbers)))
    return TypedTable(
        layout,
        typed.numbers if len(places) == len(numbers) else typed.numbers[:, places],
        kept(categories, typed.categories),
        kept(dates, typed.dates),
        {name: typed.column(name) for name in watched},
        {name: cells for name, cells in typed.words.items() if name in layout.places},
    )


def _positional(names: list[Name]) -> bool:
    return names == list(range(len(names)))

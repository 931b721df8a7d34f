"""Several tables about the same rows, each with a column encoder of its own."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from mvad_jax.data.columns.layout import read_training_table
from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.encoders.encoder import Encoder, Reasons, largest
from mvad_jax.data.encoders.tables import ColumnEncoder, TableEncoder
from mvad_jax.data.frames import as_table, series_as_row, with_names
from mvad_jax.data.notices import listed, naming
from mvad_jax.data.opening import read_whole
from mvad_jax.data.table import Name, Table
from mvad_jax.storable import storable

Groups = Mapping[Name, Sequence[Name]]
"""The columns of one table that make up each view."""
ColumnTypes = Mapping[Name, str]

_FEWEST_ROWS = 2
_SPARSE_HEADROOM = np.log(30)
_FORMS = "a list of tables, a dict of them by name, or one table with views={name: [columns]}"


@dataclasses.dataclass(frozen=True)
class Views:
    """Typed tables by view name. None stands for a view that every row lacks."""

    tables: dict[Name, TypedTable | None]
    one_table: bool = False
    """Whether the views are groups of one table's columns."""

    def __post_init__(self) -> None:
        counts = {name: len(table) for name, table in self.tables.items() if table is not None}
        if not counts:
            raise ValueError("every view is None; at least one must hold rows")
        if len(set(counts.values())) > 1:
            found = listed(f"view {name!r} has {count:,}" for name, count in counts.items())
            raise ValueError(
                f"views must have the same number of rows, but {found}. "
                "Mark a row that lacks a view with NaN there"
            )

    def __len__(self) -> int:
        return next(len(table) for table in self.tables.values() if table is not None)

    def __getitem__(self, rows: np.ndarray) -> "Views":
        tables = {name: None if t is None else t[rows] for name, t in self.tables.items()}
        return Views(tables, self.one_table)


def read_training_views(data: Any, groups: Groups | None, types: ColumnTypes | None) -> Views:
    """Decide the role of each column of each view. A stated type holds in every view."""
    if isinstance(data, Views):
        return data
    parts = _named(data) if groups is None else groups
    if len(parts) < 2:
        found = f"only the view {listed(map(repr, parts))}" if parts else "none"
        raise ValueError(
            f"comparing views takes at least two, but got {found}. For one table use DERM, "
            "or cut it up with split_views"
        )
    if groups is None:
        return Views(_read_tables(parts, types or {}))
    return Views(_read_groups(data, groups, types or {}), one_table=True)


@storable
@dataclasses.dataclass(frozen=True)
class ViewsEncoder:
    """Views as a tuple of float32 matrices. A view that a row lacks is all NaN there."""

    encoders: dict[Name, TableEncoder]
    one_table: bool

    file_shape = None

    @classmethod
    def fit(cls, views: Views) -> Self:
        encoders = {}
        for name, table in views.tables.items():
            assert table is not None
            present = _present(table)
            if present.sum() < _FEWEST_ROWS:
                raise ValueError(
                    f"view {name!r} has values in {present.sum()} of the training rows, too few to "
                    "learn from; leave it out"
                )
            encoders[name] = _fit_view(table if present.all() else table[present.nonzero()[0]])
        return cls(encoders, views.one_table)

    @property
    def left_out(self) -> dict[Any, str]:
        return {
            self._label(name, column): why
            for name, encoder in self.encoders.items()
            for column, why in encoder.left_out.items()
        }

    @property
    def given(self) -> list[Any]:
        encoders = self.encoders.items()
        return list({self._label(name, c): None for name, own in encoders for c in own.given})

    @property
    def used(self) -> list[Any]:
        encoders = self.encoders.items()
        return [self._label(name, c) for name, encoder in encoders for c in encoder.layout.used]

    def read(self, data: Any) -> Views:
        if isinstance(data, Views):
            return data
        parts = (
            dict.fromkeys(self.encoders, _one_table(series_as_row(data, self.given)))
            if self.one_table
            else self._matched(data)
        )
        tables = {}
        for name, encoder in self.encoders.items():
            with naming(f"view {name!r}"):
                tables[name] = (
                    None if parts[name] is None else encoder.read(read_whole(parts[name]))
                )
        return Views(tables, self.one_table)

    def encode(self, views: Views) -> tuple[np.ndarray, ...]:
        encoded = []
        for name, encoder in self.encoders.items():
            if (table := views.tables[name]) is None:
                encoded.append(np.full((len(views), encoder.width), np.nan, np.float32))
            else:
                encoded.append(encoder.encode(table))
                encoded[-1][~_present(table)] = np.nan
        return tuple(encoded)

    def decode(self, features: Sequence[np.ndarray]) -> dict[Name, Any]:
        """Each view in its own units, by its name."""
        views = zip(self.encoders.items(), features, strict=True)
        return {name: encoder.decode(own) for (name, encoder), own in views}

    def describe(
        self, views: Views, blame: Sequence[np.ndarray], expected: Sequence[np.ndarray], top: int
    ) -> Reasons:
        """The leading reasons over all views. Each `column` is a pair: the view, and its column."""
        found = []
        for (name, encoder), own, usual in zip(self.encoders.items(), blame, expected, strict=True):
            if (table := views.tables[name]) is not None:
                reasons = encoder.describe(table, own, usual, top)
                in_view = np.frompyfunc(lambda column, name=name: (name, column), 1, 1)
                found.append(reasons._replace(column=in_view(reasons.column)))
        joined = Reasons.joined(found, axis=1)
        chosen = largest(joined.blame, top)
        return Reasons(*(np.take_along_axis(field, chosen, 1) for field in joined[:4]))

    def _label(self, view: Name, column: Name) -> Name:
        return column if self.one_table else f"{view}.{column}"

    def _matched(self, data: Any) -> dict[Name, Any]:
        """A list's views by position, and a dict's by name."""
        parts, names = _named(data), list(self.encoders)
        if not isinstance(data, Mapping) and len(parts) == len(names):
            return dict(zip(names, data, strict=True))
        if set(parts) != set(names):
            raise ValueError(
                f"expected the views {listed(map(repr, names))} as in training, but got "
                f"{listed(map(repr, parts)) or 'none'}. Give None for a view that every row lacks"
            )
        return parts


def table_encoders(encoder: Encoder) -> Mapping[Any, ColumnEncoder]:
    """The encoder of each view, or of the only table under None. Images have none."""
    if isinstance(encoder, ViewsEncoder):
        return encoder.encoders
    return {None: encoder} if isinstance(encoder, ColumnEncoder) else {}


def _named(data: Any) -> dict[Name, Any]:
    if isinstance(data, Mapping):
        parts = {n if isinstance(n, int) else str(n): part for n, part in data.items()}
    elif isinstance(data, list | tuple):
        parts = dict(enumerate(data))
    else:
        raise ValueError(f"a single table is one view, but two or more are needed: give {_FORMS}")
    if parts and all(map(np.isscalar, parts.values())):
        raise ValueError(f"a single record is one view, but two or more are needed: give {_FORMS}")
    return parts


def _one_table(data: Any) -> Table | np.ndarray:
    if isinstance(data, list | tuple) and any(np.ndim(part) > 1 for part in data[:1]):
        raise ValueError("views= names the columns of one table, but this is a list of tables")
    return as_table(data)


def _read_tables(parts: Mapping[Name, Any], types: ColumnTypes) -> dict[Name, TypedTable | None]:
    tables: dict[Name, TypedTable | None] = {}
    seen: set[Name] = set()
    for name, part in parts.items():
        with naming(f"view {name!r}"):
            if part is None:
                raise ValueError("it is None, but training needs rows of every view")
            table = as_table(read_whole(part))
            columns = set(range(table.shape[1]) if isinstance(table, np.ndarray) else table.names)
            tables[name] = read_training_table(
                table, {c: t for c, t in types.items() if c in columns}
            )
            seen |= columns
    if unknown := [repr(column) for column in types if column not in seen]:
        raise ValueError(f"column_types names {listed(unknown)}, which no view has")
    return tables


def _read_groups(data: Any, groups: Groups, types: ColumnTypes) -> dict[Name, TypedTable | None]:
    given = _one_table(data)
    table = with_names(given)
    # As in any numeric array, every column is a measurement.
    stated = dict.fromkeys(table.names if isinstance(given, np.ndarray) else (), "number")
    stated |= zip(
        [table.names[at] for at in table.positions(list(types))], types.values(), strict=True
    )
    tables: dict[Name, TypedTable | None] = {}
    for name, group in groups.items():
        with naming(f"view {name!r}"):
            columns = [table.names[at] for at in sorted(set(table.positions(list(group))))]
            own_types = {column: stated[column] for column in columns if column in stated}
            typed = read_training_table(table.select(columns), own_types)
        # Knowing the whole table's names, each view can pick its columns out of any later table.
        layout = dataclasses.replace(typed.layout, names=table.names)
        tables[name] = dataclasses.replace(typed, layout=layout)
    return tables


def _fit_view(table: TypedTable) -> TableEncoder:
    """A sparse column's few values say little about its range, so its limit moves further out.

    Otherwise nearly every new document would hold some word count that is out of range.
    """
    encoder = TableEncoder.fit(table)
    scaling = encoder.scaling
    sparse = np.mean(table.numbers == scaling.centre, axis=0) > 0.5
    roomy = dataclasses.replace(scaling, stretch=scaling.stretch + _SPARSE_HEADROOM * sparse)
    return dataclasses.replace(encoder, scaling=roomy)


def _present(table: TypedTable) -> np.ndarray:
    """Which rows have any value."""
    present = ~np.isnan(table.numbers).all(1)
    for cells in table.categories:
        present |= cells.codes >= 0
    for moments in table.dates:
        present |= ~np.isnan(moments)
    return present

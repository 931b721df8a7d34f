"""One table from one table for each view, matched by a key column."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.data.columns import text
from mvad_jax.data.frames import as_table, with_names
from mvad_jax.data.notices import listed, naming
from mvad_jax.data.opening import read_whole
from mvad_jax.data.table import Name, Table


class JoinedViews(NamedTuple):
    """A table that starts with the key, and the `views=` setting that goes with it."""

    table: Table
    views: dict[Name, list[Name]]


def join_views(tables: Mapping[Name, Any], key: Name, allow_missing: bool = False) -> JoinedViews:
    """Match the rows of each view's table by `key`, in the first table's order.

    A column name that occurs in several views becomes "view.column". Every key must occur once in
    every view. With `allow_missing` a view may lack keys, and is then missing in those rows.

    >>> left, right = {"id": [1, 2], "x": [5, 6]}, {"id": [2, 1], "x": [8, 7]}
    >>> joined = join_views({"left": left, "right": right}, "id")
    >>> joined.views
    {'left': ['left.x'], 'right': ['right.x']}
    >>> [column.to_pylist() for column in joined.table.columns]
    [[1, 2], [5, 6], [7, 8]]
    """
    if len(tables) < 2:
        found = f"only the view {listed(map(repr, tables))}" if tables else "none"
        raise ValueError(f"joining by {key!r} takes at least two views, but got {found}")
    written, keys, rest = {}, {}, {}
    for name, data in tables.items():
        with naming(f"view {name!r}"):
            table = with_names(as_table(read_whole(data)))
            (at,) = table.positions([key])
            written[name], keys[name] = table.columns[at], _checked_keys(table, at)
            rest[name] = table.select(
                [column for column in table.names if column != table.names[at]]
            )
            if not rest[name].names:
                raise ValueError(f"it has no column but the key {key!r}")

    everyone = pa.concat_arrays(keys.values()).unique()
    first = next(iter(written.values()))
    names, columns, views = [key], [first if len(first) == len(everyone) else everyone], {}
    index = []
    for name, table in rest.items():
        rows = pc.index_in(everyone, keys[name])
        if rows.null_count and not allow_missing:
            absent = listed(everyone.filter(rows.is_null()).to_pylist(), most=5)
            raise ValueError(
                f"view {name!r} lacks {rows.null_count:,} of the other views' keys in {key!r}: "
                f"{absent}. If it is simply missing there, allow missing views"
            )
        shared = {column for other in rest if other != name for column in rest[other].names}
        views[name] = [f"{name}.{c}" if c in shared else c for c in table.names]
        names += views[name]
        index += [new for new, c in zip(views[name], table.names, strict=True) if c in table.index]
        columns += [column.take(rows) for column in table.columns]
    return JoinedViews(Table(names, columns, index=index), views)


def _checked_keys(table: Table, at: int) -> pa.Array:
    """The keys as text, so that a CSV file's match a Parquet file's."""
    keys = pc.utf8_trim_whitespace(text.as_text(table.columns[at]))
    empty = ~text.flags(pc.not_equal(keys, "")) | text.flags(
        table.columns[at].is_null(nan_is_null=True)
    )
    if empty.any():
        raise ValueError(f"the key {table.names[at]!r} is empty in {table.place(empty.argmax())}")
    codes = keys.dictionary_encode().indices.to_numpy()
    if (repeats := np.flatnonzero(codes != np.arange(len(codes)))).size:
        again = repeats[0]
        raise ValueError(
            f"keys must not repeat, but {table.names[at]!r} is {keys[again].as_py()} in "
            f"{table.place(codes[again])} and in {table.place(again)}"
        )
    return keys

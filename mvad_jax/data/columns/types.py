"""One Arrow type for a column whose parts were written with different ones."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from mvad_jax.data.columns.text import as_text
from mvad_jax.data.frames import arrow_column
from mvad_jax.data.table import Name, Table


def common_type(types: Iterable[pa.DataType]) -> pa.DataType:
    """The type that they widen to, or else text, which holds any cell.

    >>> [str(common_type([pa.int8(), other])) for other in (pa.float64(), pa.null(), pa.date32())]
    ['double', 'int8', 'large_string']
    """
    kinds = [kind for kind in dict.fromkeys(types) if not pa.types.is_null(kind)]
    if kinds and all(map(pa.types.is_dictionary, kinds)):
        # Parts that each have a few categories may have many together.
        return pa.dictionary(pa.int32(), common_type(kind.value_type for kind in kinds))
    kinds = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
    if len(set(kinds)) < 2:
        return kinds[0] if kinds else pa.null()
    if all(map(pa.types.is_struct, kinds)):
        types_of: dict[str, list[pa.DataType]] = {}
        for field in (field for kind in kinds for field in kind):
            types_of.setdefault(field.name, []).append(field.type)
        return pa.struct({name: common_type(own) for name, own in types_of.items()})
    try:
        schemas = [pa.schema([("", kind)]) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


def with_type(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """The column in a `common_type` of its own and others."""
    if column.type == kind:
        return column
    if pa.types.is_null(column.type):
        return pa.nulls(len(column), kind)
    if pa.types.is_large_string(kind):
        return as_text(column)
    if pa.types.is_struct(kind) and len(kind):
        own = dict(zip(column.type.names, column.flatten(), strict=True))
        fields = [with_type(own.get(f.name, pa.nulls(len(column))), f.type) for f in kind]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=column.is_null())
    return column.cast(kind, safe=not pa.types.is_floating(kind))


def with_columns_of(
    table: Table, types: Mapping[Any, pa.DataType], constants: Mapping[str, Any] | None = None
) -> Table:
    """A part with the whole input's columns. One that it lacks is missing, or among `constants`."""
    own: dict[Name, pa.Array] = dict(zip(table.names, table.columns, strict=True))
    columns = [
        with_type(own[n] if n in own else pa.repeat((constants or {}).get(n), len(table)), kind)
        for n, kind in types.items()
    ]
    return dataclasses.replace(table, names=list(types), columns=[*map(arrow_column, columns)])


def end_to_end(columns: Sequence[pa.Array]) -> pa.Array:
    """One column from its parts."""
    kind = common_type(column.type for column in columns)
    return pa.concat_arrays([with_type(column, kind) for column in columns])

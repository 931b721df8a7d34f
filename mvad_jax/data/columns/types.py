"""One Arrow type for a column whose parts were written with different ones."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from mvad_jax.data.columns.text import as_text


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
    return column.cast(kind, safe=not pa.types.is_floating(kind))


def end_to_end(columns: Sequence[pa.Array]) -> pa.Array:
    """One column from its parts."""
    kind = common_type(column.type for column in columns)
    return pa.concat_arrays([with_type(column, kind) for column in columns])

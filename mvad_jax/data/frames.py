"""Frames, arrays and records in memory as one kind of table."""

import dataclasses
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mvad_jax.data.table import Dataset, Table, check_width, distinct_names

if TYPE_CHECKING:
    import pyarrow as pa


def as_table(data: Any) -> Table | np.ndarray:
    """Any supported table as a `Table` or, if it is plain numbers without names, as a matrix."""
    if isinstance(data, Table):
        return data
    if type(data) is np.ndarray:
        return _from_array(data)
    if isinstance(data, Dataset):
        return as_table(data.as_table())
    if isinstance(data, Mapping):
        record = any(map(_is_cell, data.values()))
        return from_columns(list(data), [[v] if record else v for v in data.values()])
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = list({name: None for row in data for name in row})
        return from_columns(names, [[row.get(name) for row in data] for name in names])
    if hasattr(data, "to_frame"):
        data = data.to_frame()
    if "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame):
        return from_columns(list(data.columns), [column for _, column in data.items()])
    if hasattr(data, "__arrow_c_stream__"):
        import pyarrow as pa

        table = pa.table(data)
        found = from_columns(table.column_names, table.columns)
        return dataclasses.replace(found, index=stored_index(table.schema))
    if hasattr(data, "toarray"):
        check_width(data.shape[-1])
        return _from_array(data.toarray())
    if isinstance(data, np.ma.MaskedArray):
        return _from_array(np.ma.filled(data.astype(float), np.nan))
    try:
        return _from_array(np.asarray(data))
    except ValueError as error:
        if "inhomogeneous" not in str(error):
            raise
        raise ValueError("the rows of a table must have one length") from None


def series_as_row(data: Any, names: Sequence[Any]) -> Any:
    """A pandas Series as one record with these columns, unless it is the only column itself."""
    if "pandas" not in sys.modules or not isinstance(data, sys.modules["pandas"].Series):
        return data
    named = isinstance(names[0], str) and list(data.index) == list(names)
    return [data.to_dict()] if len(names) > 1 or named else data


def with_names(data: Table | np.ndarray) -> Table:
    """A table as it is, or a matrix as a table whose columns are named by position."""
    if isinstance(data, Table):
        return data
    return from_columns(list(range(data.shape[1])), list(data.T))


def is_arrow_column(value: Any) -> bool:
    """Whether it is an Arrow array, without importing Arrow to ask."""
    pa = sys.modules.get("pyarrow")
    return pa is not None and isinstance(value, pa.Array | pa.ChunkedArray)


def stored_index(schema: "pa.Schema") -> list[str]:
    """The columns in which pandas has kept a frame's index."""
    described = (schema.pandas_metadata or {}).get("index_columns", ())
    return [name for name in described if isinstance(name, str)]


def _is_cell(value: Any) -> bool:
    return (
        isinstance(value, str | bytes | Mapping)
        or not isinstance(value, Iterable)
        or (getattr(value, "ndim", 1) == 0)
    )


def _from_array(array: np.ndarray) -> Table | np.ndarray:
    if array.dtype.names:
        return from_columns(list(array.dtype.names), [array[name] for name in array.dtype.names])
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        found = f"an array of shape {array.shape}" if array.ndim else repr(array.item())[:60]
        raise ValueError(f"expected a table of rows and columns, such as a frame, but got {found}")
    check_width(array.shape[1])
    if array.dtype.kind == "c":
        raise ValueError("complex numbers are not supported; give their two parts as columns")
    return array if array.dtype.kind in "biuf" else with_names(array)


def from_columns(names: Sequence[Any], columns: Sequence[Any]) -> Table:
    """A table of any sequences of cells, under names that may repeat."""
    kept = [int(name) if isinstance(name, int | np.integer) else str(name) for name in names]
    return Table(distinct_names(kept), [arrow_column(column) for column in columns])


def arrow_column(values: Any) -> "pa.Array":
    """Any sequence of cells as one Arrow array."""
    import pyarrow as pa

    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = list(np.asarray(values)) if getattr(values, "ndim", 1) == 2 else values
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            values = _mixed_column(list(values))
    if (kind := _with_large_strings(values.type)) != values.type:
        values = values.cast(kind)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _with_large_strings(kind: "pa.DataType") -> "pa.DataType":
    """One type for all text. Arrow cannot even take rows from that of polars."""
    import pyarrow as pa

    if pa.types.is_string(kind) or pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_struct(kind) and "_view" in str(kind):
        return pa.struct([field.with_type(_with_large_strings(field.type)) for field in kind])
    if pa.types.is_large_list(kind) and "_view" in str(kind):
        return pa.large_list(_with_large_strings(kind.value_type))
    return kind


def _mixed_column(cells: list[Any]) -> "pa.Array":
    """Mixed cells become text, which column typing sorts out as it does for a CSV file."""
    import pyarrow as pa

    absent = [cell is None or (isinstance(cell, float) and np.isnan(cell)) for cell in cells]
    records: list[Any] = [{} if gap else cell for cell, gap in zip(cells, absent, strict=True)]
    if all(isinstance(record, Mapping) for record in records) and any(records):
        fields = with_names(as_table(records))
        names = list(map(str, fields.names))
        return pa.StructArray.from_arrays(fields.columns, names, mask=pa.array(absent))
    plain = (cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells)
    return pa.array([None if cell is None else str(cell) for cell in plain], pa.string())

"""Frames, arrays and records in memory as one kind of table."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mvad_jax.data.table import Dataset, Table, check_width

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
        record = all(np.ndim(value) == 0 for value in data.values())
        return _from_columns(list(data), [[v] if record else v for v in data.values()])
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = list({name: None for row in data for name in row})
        return _from_columns(names, [[row.get(name) for row in data] for name in names])
    if hasattr(data, "to_frame"):
        data = data.to_frame()
    if "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame):
        return _from_columns(list(data.columns), [column for _, column in data.items()])
    if hasattr(data, "__arrow_c_stream__"):
        import pyarrow as pa

        table = pa.table(data)
        return _from_columns(table.column_names, table.columns)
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


def with_names(data: Table | np.ndarray) -> Table:
    """A table as it is, or a matrix as a table whose columns are named by position."""
    if isinstance(data, Table):
        return data
    return _from_columns(list(range(data.shape[1])), list(data.T))


def _from_array(array: np.ndarray) -> Table | np.ndarray:
    if array.dtype.names:
        return _from_columns(list(array.dtype.names), [array[name] for name in array.dtype.names])
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        found = f"an array of shape {array.shape}" if array.ndim else repr(array.item())[:60]
        raise ValueError(f"expected a table of rows and columns, such as a frame, but got {found}")
    check_width(array.shape[1])
    if array.dtype.kind == "c":
        raise ValueError("complex numbers are not supported; give their two parts as columns")
    return array if array.dtype.kind in "biuf" else with_names(array)


def _from_columns(names: Sequence[Any], columns: Sequence[Any]) -> Table:
    kept = [int(name) if isinstance(name, int | np.integer) else str(name) for name in names]
    return Table(kept, [_arrow_column(column) for column in columns])


def _arrow_column(values: Any) -> "pa.Array":
    import pyarrow as pa

    if not isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            # Mixed cells become text, which column typing sorts out as it does for a CSV file.
            values = pa.array([None if cell is None else str(cell) for cell in values], pa.string())
    if pa.types.is_string(values.type) or pa.types.is_string_view(values.type):
        values = values.cast(pa.large_string())
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values

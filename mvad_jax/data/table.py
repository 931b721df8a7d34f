"""Arrays, frames and records as one kind of table, before its columns are understood."""

import dataclasses
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mvad_jax.data.datasets import names_dataset, read_dataset
from mvad_jax.data.notices import listed

if TYPE_CHECKING:
    import pyarrow as pa

Name = str | int

MOST_COLUMNS = 200_000


class Spelling(NamedTuple):
    """How text writes numbers and dates. None leaves the choice to the evidence."""

    decimal_comma: bool | None = None
    day_first: bool | None = None


class Origin(NamedTuple):
    """Where the rows of a table lie in a larger input."""

    rows: np.ndarray
    total: int
    noted: set[Name]
    """The columns whose unreadable cells the user has been told of, in any part of that input."""


@dataclasses.dataclass(frozen=True)
class Table:
    """Named Arrow columns of equal length. Those of an array are named by position."""

    names: list[Name]
    columns: list["pa.Array"]
    spelling: Spelling = dataclasses.field(default_factory=Spelling)
    lines: np.ndarray | None = None
    """The line of its file on which each row starts."""
    origin: Origin | None = None

    def __post_init__(self) -> None:
        check_width(len(self.names))
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"column names must differ, but these repeat: {listed(repeated)}")
        if len({len(column) for column in self.columns}) > 1:
            sizes = (f"{n} has {len(c)}" for n, c in zip(self.names, self.columns, strict=True))
            raise ValueError(f"columns must have one length, but {listed(sizes)}")

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __getitem__(self, rows: np.ndarray) -> "Table":
        columns = [column.take(rows) for column in self.columns]
        lines = None if self.lines is None else self.lines[rows]
        origin = self.origin and self.origin._replace(rows=self.origin.rows[rows])
        return dataclasses.replace(self, columns=columns, lines=lines, origin=origin)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.names)

    def positions(self, wanted: Sequence[Name]) -> list[int]:
        """Where the wanted columns are. Letter case and outer spaces count only to break a tie."""
        exact = {name: position for position, name in enumerate(self.names)}
        if all(name in exact for name in wanted):
            return [exact[name] for name in wanted]
        folded = Counter(map(_fold, self.names))
        loose = {_fold(name): at for name, at in exact.items() if folded[_fold(name)] == 1}
        found = [exact.get(name, loose.get(_fold(name), -1)) for name in wanted]
        if missing := [repr(name) for name, at in zip(wanted, found, strict=True) if at < 0]:
            raise ValueError(
                f"missing column {listed(missing)}; the columns found are {listed(self.names)}"
            )
        return found

    def select(self, wanted: Sequence[Name]) -> "Table":
        """The wanted columns, in that order."""
        columns = [self.columns[position] for position in self.positions(wanted)]
        return dataclasses.replace(self, names=list(wanted), columns=columns)

    def place(self, row: int) -> str:
        """A row as its owner would look it up."""
        if self.lines is not None:
            return f"line {self.lines[row]}"
        return f"row {row if self.origin is None else self.origin.rows[row]}"


def as_table(data: Any) -> Table | np.ndarray:
    """Any supported table as a `Table` or, if it is plain numbers without names, as a matrix."""
    if isinstance(data, Table):
        return data
    if type(data) is np.ndarray:
        return _from_array(data)
    if names_dataset(data):
        return as_table(read_dataset(data).as_table())
    if isinstance(data, str | os.PathLike):
        if not Path(data).exists():
            raise ValueError(f"expected a table, but there is no file {str(data)!r}")
        from mvad_jax.data.files import read_table

        return read_table(data)
    if isinstance(data, Mapping):
        record = all(np.ndim(value) == 0 for value in data.values())
        return _from_columns(list(data), [[v] if record else v for v in data.values()])
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = list({name: None for row in data for name in row})
        return _from_columns(names, [[row.get(name) for row in data] for name in names])
    if callable(getattr(type(data), "whole", None)):  # A stream, where only a table will do.
        return as_table(data.whole())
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


def check_width(columns: int) -> None:
    """Refuse a table so wide that it has most likely been turned on its side."""
    if columns > MOST_COLUMNS:
        raise ValueError(
            f"{columns:,} columns is past the limit of {MOST_COLUMNS:,}; examples go in rows"
        )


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


def _fold(name: Name) -> str:
    return str(name).strip().casefold()

"""Reading the truth, and keeping it out of the rows that detectors see."""

import contextlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvad_jax.data.frames import as_table, with_names
from mvad_jax.data.labels import read_labels
from mvad_jax.data.notices import listed, naming, tell
from mvad_jax.data.opening import are_images, are_views
from mvad_jax.data.streams.stream import Stream
from mvad_jax.data.table import Dataset, Name, Table
from mvad_jax.numerics.sampling import evenly_spaced

_FIRST_LOOK = 50


class Truth(NamedTuple):
    """1 for each anomaly, 0 for each normal row and -1 where it is not known."""

    labels: np.ndarray
    columns: list[Name]
    """The columns of the rows that give it away."""

    @classmethod
    def of(cls, data: Any, truth: Any, anomaly_value: Any) -> "Truth":
        """`truth` has a cell for each row of the opened `data`, or names its column."""
        named: Any = truth if isinstance(truth, str | int) else None
        with naming("the truth" if named is None else f"column {named!r}"):
            cells = truth if named is None else _column(data, named)
            labels = read_labels(cells, _length(data), anomaly_value)
            if not (labels == 0).any() or not (labels == 1).any():
                raise ValueError(
                    "it must mark both anomalies and normal rows. -1 means not known; if it marks "
                    "either kind, say which label means an anomaly (anomaly_value, or "
                    "--anomaly-value)"
                )
        own = [t.names[at] for t in _tables(data) if (at := t.find(named)) is not None]
        own = [] if named is None else own
        if copies := [name for name in _copies(data, labels) if name not in own]:
            tell(f"these columns repeat the truth, so they are no features: {listed(copies)}")
        return cls(labels, [*own, *copies])

    def hidden_in(self, data: Any) -> Any:
        """The rows without those columns. A matrix keeps its width, and has zeros there."""
        if not self.columns:
            return data
        if isinstance(data, Stream):
            return data.changed(self.hidden_in)
        if are_views(data):
            parts = {name: self.hidden_in(part) for name, part in _views(data).items()}
            return parts if isinstance(data, Mapping) else list(parts.values())
        if isinstance(table := as_table(data), np.ndarray):
            return np.where(np.isin(np.arange(table.shape[1]), self.columns), 0, table)
        hidden = {table.find(name) for name in self.columns}
        return table.select([name for at, name in enumerate(table.names) if at not in hidden])


def _views(data: Any) -> dict[Any, Any]:
    return dict(data if isinstance(data, Mapping) else enumerate(data))


def _length(data: Any) -> int:
    if are_views(data):
        return _length(next(part for part in _views(data).values() if part is not None))
    return len(data if isinstance(data, Stream | Dataset) or are_images(data) else as_table(data))


def _tables(data: Any) -> list[Table]:
    """The tables whose columns may be features. Of a stream, they hold its first row."""
    data = data.head if isinstance(data, Stream) else data
    if are_views(data):
        return [t for part in _views(data).values() if part is not None for t in _tables(part)]
    inputs = data.inputs if isinstance(data, Dataset) else data
    return [] if are_images(inputs) else [with_names(as_table(inputs))]


def _column(data: Any, name: Name) -> Any:
    head = data.head if isinstance(data, Stream) else data
    beside = (
        with_names(as_table(head.columns)) if isinstance(head, Dataset) and head.columns else None
    )
    tables = [*([beside] if beside else []), *_tables(head)]
    if not tables:
        raise ValueError("images have no columns; give a label for each")
    table = next((table for table in tables if table.find(name) is not None), tables[0])
    (at,) = table.positions([name])
    return data.column(table.names[at]) if isinstance(data, Stream) else table.columns[at]


def _copies(data: Any, labels: np.ndarray) -> list[Name]:
    """The columns with one value for all anomalies and another for all normal rows."""
    if not _tables(data):
        return []
    kinds = [np.flatnonzero(labels == label) for label in (0, 1)]
    if isinstance(data, Stream):  # A sample stands for rows that cannot all be held.
        some = np.sort(np.concatenate([evenly_spaced(rows, 10_000) for rows in kinds]))
        return _copies(data[some], labels[some])
    first_look = [evenly_spaced(rows, _FIRST_LOOK) for rows in kinds]
    return [
        name
        for table in _tables(data)
        for name, cells in zip(table.names, table.columns, strict=True)
        if _parts(cells, first_look) and _parts(cells, kinds)
    ]


def _parts(cells: pa.Array, kinds: list[np.ndarray]) -> bool:
    with contextlib.suppress(pa.ArrowNotImplementedError):  # Records and vectors.
        normal, anomalous = (pc.unique(cells.take(rows)) for rows in kinds)
        return len(normal) == len(anomalous) == 1 and normal.to_pylist() != anomalous.to_pylist()
    return False

"""The files named on the command line, as one input for a detector."""

import contextlib
import dataclasses
import functools
from argparse import Namespace
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mvad_jax.data.columns.results import latest_results
from mvad_jax.data.encoders.views import ViewsEncoder
from mvad_jax.data.files.options import FileOptions
from mvad_jax.data.frames import as_table, with_names
from mvad_jax.data.notices import naming
from mvad_jax.data.opening import names_dataset, open_input, read_table
from mvad_jax.data.streams.stream import Stream
from mvad_jax.data.table import Dataset, Name, Table
from mvad_jax.data.views_join import join_views
from mvad_jax.detectors.base import Detector
from mvad_jax.report.privacy import is_among


@dataclasses.dataclass(frozen=True)
class Input:
    """What the detector sees, and the table that the output repeats. Both may be streams."""

    name: str
    data: Any
    table: Any
    views: dict[Name, list[Name]] | None = None

    @property
    def holds_images(self) -> bool:
        return isinstance(head := _head(self.data), Dataset) and head.holds_images

    @property
    def holds_table(self) -> bool:
        """Whether every column of the file may be a feature."""
        return isinstance(_head(self.data), Table)

    @property
    def names(self) -> list[Name]:
        return _head(self.table).names

    def column(self, name: str) -> pa.Array:
        cells = _head(self.table).select([name]).columns[0]
        if not isinstance(self.table, Stream):
            return cells
        if name not in self._columns:
            self._columns[name] = self.table.column(name)
        return self._columns[name]

    @functools.cached_property
    def _columns(self) -> dict[str, pa.Array]:
        return {}

    def place(self, row: int, private: Collection[Name] = ()) -> str:
        """A row as its owner would look it up, but never by a `private` column."""
        shown = isinstance(self.table, Table) and not is_among(self.table.names[0], private)
        if shown and (self.views or (self.holds_images and self.table.names[0] == "file")):
            return str(self.table.columns[0][row])
        return self.table.place(row)

    def __str__(self) -> str:
        what = "images" if self.holds_images else f"rows and {len(self.names):,} columns"
        return f"{len(self.table):,} {what} from {self.name}"


def read_input(
    options: Namespace,
    shape: Sequence[int] | None = None,
    view_names: Sequence[Name] = (),
    used: Sequence[Name] = (),
) -> Input:
    """A saved model gives its images' `shape`, its files' `view_names` and the columns `used`."""
    files: list[str] = options.files
    needed = [*used, *_named_columns(options)]
    if options.key is not None:
        return _joined(files, options, view_names, needed)
    if len(files) > 1:
        raise ValueError("several files are views of the same rows; name their --key COLUMN")
    (file,) = files
    dataset = names_dataset(file)
    with contextlib.nullcontext() if dataset else naming(file):  # Their errors name them.
        data = open_input(file, shape, _file_options(options), options.memory)
        if isinstance(data, Stream):
            data = data if dataset else data.changed(lambda rows: _without_results(rows, needed))
            data.head  # noqa: B018  Any fault in the file is met here, where it gets its name.
            return Input(file, data, data.changed(repeated_table))
        if not dataset:
            table = _checked(data, needed)
            return Input(file, table, table)
    with naming(file):
        return Input(file, data, repeated_table(data, 0))


def read_for_model(options: Namespace, detector: Detector, *needed: Name) -> Input:
    """The input for a saved model, with any more columns that are `needed`."""
    if options.condition is not None and detector.fitted_.conditions is None:
        raise ValueError(f"{options.model} was fitted without --condition")
    encoder = detector.encoder_
    views = list(encoder.encoders) if isinstance(encoder, ViewsEncoder) else []
    return read_input(options, encoder.file_shape, views, [*encoder.used, *needed])


def repeated_table(rows: Table | Dataset, first: int | None = None) -> Table:
    """What the output says of these rows besides their scores. Bare images count from `first`."""
    if isinstance(rows, Table):
        return rows
    counted = rows.holds_images and first is not None
    numbers = {"image": np.arange(len(rows)) + (first or 0)} if counted else {}
    parts = [with_names(as_table(rows.columns or numbers))]
    if not rows.holds_images:
        parts.insert(0, with_names(as_table(rows)))
    return Table([n for t in parts for n in t.names], [c for t in parts for c in t.columns])


def _head(data: Any) -> Any:
    return data.head if isinstance(data, Stream) else data


def _file_options(options: Namespace) -> FileOptions:
    return FileOptions(**{name: getattr(options, name) for name in FileOptions._fields})


def _table(file: str, options: Namespace, needed: Collection[Name]) -> Table:
    with naming(file):
        return _checked(read_table(file, **_file_options(options)._asdict()), needed)


def _checked(table: Table, needed: Collection[Name]) -> Table:
    if not len(table):
        raise ValueError("the table has no rows")
    return _without_results(table, needed)


def _without_results(table: Table, needed: Collection[Name]) -> Table:
    """This run's results replace the last one's, unless any of those is `needed`."""
    stale = latest_results(table.names)
    if not stale or any(is_among(name, needed) for name in stale):
        return table
    return table.select([name for name in table.names if name not in stale])


def _named_columns(options: Namespace) -> list[Name]:
    given = vars(options)
    named = [given.get("label"), options.condition, options.key, *given.get("ignore", ())]
    named += [*dict(given.get("type", ())), *(c for _, own in given.get("view", ()) for c in own)]
    return [name for name in named if name is not None]


def _joined(
    files: list[str], options: Namespace, view_names: Sequence[Name], needed: Collection[Name]
) -> Input:
    stems: list[Name] = [Path(file.removesuffix(".gz")).stem for file in files]
    if view_names and len(view_names) != len(files):
        raise ValueError(f"the model has {len(view_names)} views, so it needs as many files")
    if view_names and set(view_names) != set(stems):
        stems = list(view_names)
    names = stems if len(set(stems)) == len(stems) else list(files)
    tables = {name: _table(file, options, needed) for name, file in zip(names, files, strict=True)}
    table, views = join_views(tables, options.key, options.allow_missing_views)
    table = dataclasses.replace(table, spelling=tables[names[0]].spelling)
    return Input(", ".join(files), table, table, views)

"""The files named on the command line, as one input for a detector."""

import contextlib
import dataclasses
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mvad_jax.data.datasets import names_dataset, read_dataset
from mvad_jax.data.file_options import FileOptions
from mvad_jax.data.files import read_table
from mvad_jax.data.table import Name, Table, as_table, with_names
from mvad_jax.data.views_join import join_views
from mvad_jax.report.ranking import ADDED_COLUMNS


@dataclasses.dataclass(frozen=True)
class Input:
    """What the detector sees, and the table that the output repeats."""

    name: str
    data: Any
    table: Table
    views: dict[Name, list[Name]] | None = None

    @property
    def holds_images(self) -> bool:
        return getattr(self.data, "holds_images", False)

    def column(self, name: str) -> pa.Array:
        return self.table.select([name]).columns[0]

    def place(self, row: int) -> str:
        """A row as its owner would look it up."""
        if self.views or (self.holds_images and self.table.names[0] == "file"):
            return str(self.table.columns[0][row])
        return self.table.place(row)

    def __str__(self) -> str:
        what = "images" if self.holds_images else f"rows and {len(self.table.names):,} columns"
        return f"{len(self.table):,} {what} from {self.name}"


def read_input(
    options: Namespace, shape: Sequence[int] | None = None, view_names: Sequence[Name] = ()
) -> Input:
    """A saved model gives the `shape` of its images, or the `view_names` of its files."""
    files: list[str] = options.files
    if options.key is not None:
        return _joined(files, options, view_names)
    if len(files) > 1:
        raise ValueError("several files are views of the same rows; name their --key COLUMN")
    if not names_dataset(files[0]):
        table = _table(files[0], options)
        return Input(files[0], table, table)

    dataset = read_dataset(files[0], shape)
    known = dataset.columns or ({"image": np.arange(len(dataset))} if dataset.holds_images else {})
    parts = [with_names(as_table(known))]
    if not dataset.holds_images:
        with naming(files[0]):
            parts.insert(0, with_names(as_table(dataset)))
    table = Table([n for t in parts for n in t.names], [c for t in parts for c in t.columns])
    return Input(files[0], dataset, table)


@contextlib.contextmanager
def naming(file: str) -> Iterator[None]:
    """Put the file's name before any complaint."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _table(file: str, options: Namespace) -> Table:
    with naming(file):
        table = read_table(file, **{name: getattr(options, name) for name in FileOptions._fields})
        if not len(table):
            raise ValueError("the table has no rows")
    if tuple(table.names[-len(ADDED_COLUMNS) :]) == ADDED_COLUMNS:  # An earlier run's output.
        return table.select(table.names[: -len(ADDED_COLUMNS)])
    return table


def _joined(files: list[str], options: Namespace, view_names: Sequence[Name]) -> Input:
    stems: list[Name] = [Path(file.removesuffix(".gz")).stem for file in files]
    if view_names and len(view_names) != len(files):
        raise ValueError(f"the model has {len(view_names)} views, so it needs as many files")
    if view_names and set(view_names) != set(stems):
        stems = list(view_names)
    names = stems if len(set(stems)) == len(stems) else list(files)
    tables = {name: _table(file, options) for name, file in zip(names, files, strict=True)}
    table, views = join_views(tables, options.key, options.allow_missing_views)
    table = dataclasses.replace(table, spelling=tables[names[0]].spelling)
    return Input(", ".join(files), table, table, views)

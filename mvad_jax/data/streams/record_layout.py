"""Records, as TFDS and Grain give them one at a time, as images or as a table."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mvad_jax.data.notices import listed, tell
from mvad_jax.data.table import Dataset

_ONLY_FIELD = "x"


class Field(NamedTuple):
    """One entry of every record. None stands for a length that varies."""

    shape: tuple[int | None, ...]
    numeric: bool
    image: bool
    classes: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class RecordLayout:
    """Which entries of the records are the examples, and which are only known beside them."""

    name: str
    fields: dict[str, Field]
    given: str | None = None
    target: str = "label"
    upright: Callable[[np.ndarray], np.ndarray] = np.asarray

    @classmethod
    def seen_in(cls, name: str, records: Sequence[Any]) -> Self:
        """The layout of records that come with no description."""
        fields = {}
        for key, cells in _by_field(name, records).items():
            arrays = [np.asarray(cell) for cell in cells if cell is not None] or [np.asarray(0)]
            if len({array.ndim for array in arrays}) > 1:
                raise ValueError(f"the number of axes of {key!r} varies in {name}")
            sizes = map(set, zip(*(array.shape for array in arrays), strict=True))
            shape = tuple(min(found) if len(found) == 1 else None for found in sizes)
            numeric = arrays[0].dtype.kind in "biuf"
            resizable = arrays[0].dtype == np.uint8 and shape[2:] in ((1,), (3,))
            image = numeric and len(shape) in (2, 3) and (None not in shape or resizable)
            fields[key] = Field(shape, numeric, image)
        if isinstance(records[0], bytes):
            raise ValueError(f"the records of {name} are bytes; map them to arrays or dicts first")
        return cls(name, fields)

    def __post_init__(self) -> None:
        if self.picture is not None:
            return
        inputs = [key for key in self.fields if key != self.target]
        left_out = [key for key in inputs if not self._width(key)]
        if left_out == inputs:
            only = listed(self.fields)
            raise ValueError(f"{self.name} has no images, numbers or categories, only {only}")
        if left_out:
            tell(f"features of {self.name} left out for having no fixed width: {listed(left_out)}")

    @property
    def picture(self) -> str | None:
        """The entry that holds the images, if any does."""
        found = [key for key, field in self.fields.items() if field.image and key != self.target]
        return next((key for key in (self.given, "image", *found) if key in found), None)

    def dataset(self, records: Iterable[Any], shape: Sequence[int] | None = None) -> Dataset:
        """Images of mixed sizes are brought to `shape`, or else to their commonest."""
        cells = _by_field(self.name, records, list(self.fields))
        columns = {k: _column(f, cells[k]) for k, f in self.fields.items() if f.shape == ()}
        label = {"label": columns.pop(self.target)} if self.target in columns else {}
        if (key := self.picture) is not None:
            if None not in self.fields[key].shape:
                return Dataset(self.upright(self._stacked(key, cells)), columns | label)
            from mvad_jax.data.files.images import to_one_shape

            return Dataset(self.upright(to_one_shape(cells[key], shape)), columns | label)

        vectors = [k for k in cells if k not in (*columns, self.target) and self._width(k)]
        if vectors == [""] and not columns:  # Bare rows, which are an array's.
            return Dataset(self._stacked("", cells), label)
        import pyarrow as pa

        from mvad_jax.data.frames import as_table

        for key in vectors:
            columns |= {f"{key}_{at}": c for at, c in enumerate(self._stacked(key, cells).T)}
        table: Any = as_table({key or _ONLY_FIELD: column for key, column in columns.items()})
        return Dataset(pa.table(table.columns, table.names), label)

    def _width(self, key: str) -> int:
        shape, numeric, *_ = self.fields[key]
        return (shape[0] or 0) if len(shape) == 1 and numeric else int(shape == ())

    def _stacked(self, key: str, cells: dict[str, list[Any]]) -> np.ndarray:
        shape = self.fields[key].shape
        if odd := {np.shape(cell) for cell in cells[key]} - {shape}:
            raise ValueError(
                f"the records of {self.name} must each hold one example, of the shape {shape}, "
                f"but some have {listed(odd)}"
            )
        return np.stack(cells[key])


def leaves(tree: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The entries of nested features or of a record, named by their path."""
    for key, value in tree.items():
        if isinstance(value, Mapping) or isinstance(getattr(value, "shape", None), Mapping):
            yield from leaves(value, f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", value


def _by_field(name: str, records: Iterable[Any], keys: Sequence[str] = ()) -> dict[str, list[Any]]:
    """Each entry's cells. A bare example is the entry "", and a pair is one with its label."""
    entries = []
    for record in records:
        if record is None:
            raise ValueError(f"{name} has empty places; give it as an iterable, which skips them")
        if isinstance(record, tuple) and len(record) == 2 and np.ndim(record[0]):
            record = {"": record[0], "label": record[1]}
        entries.append(dict(leaves(record)) if isinstance(record, Mapping) else {"": record})
    keys = keys or list({key: None for entry in entries for key in entry})
    return {key: [entry.get(key) for entry in entries] for key in keys}


def _column(field: Field, cells: list[Any]) -> np.ndarray:
    """Classes by name where they have names, with None for an example that has no class."""
    if names := field.classes:
        numbered = list(names) == [str(index) for index in range(len(names))]
        values = [None if cell < 0 else int(cell) if numbered else names[cell] for cell in cells]
        return np.array(values)
    return np.array([c.decode(errors="replace") if isinstance(c, bytes) else c for c in cells])

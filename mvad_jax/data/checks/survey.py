"""What a check needs of a batch, gathered a block at a time: a sample, and the fingerprints."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mvad_jax.data.checks.repeats import Copies, cell_prints, combined, matrix_prints, row_prints
from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.encoders.photographs import Photographs
from mvad_jax.data.encoders.views import Views
from mvad_jax.data.pictures import ImageFiles
from mvad_jax.data.table import Name

if TYPE_CHECKING:
    from mvad_jax.data.columns.text import Distinct

_MOST_ROWS, _FEWEST_ROWS, _CELLS = 2048, 128, 2**17
_KEY_ROLES = ("identifier", "row number")


@dataclasses.dataclass(frozen=True)
class Survey:
    """Of a whole batch, or of one block."""

    rows: np.ndarray
    """The positions of the `sample`."""
    sample: Any
    """Typed as the encoder reads them. None for images."""
    prints: np.ndarray
    keys: dict[tuple[Any, Name], np.ndarray]
    """The fingerprints of each identifier, by its view and column."""

    @classmethod
    def of(cls, block: Any, where: slice = slice(None), total: int | None = None) -> Self:
        """A block that lies at `where` among so many rows."""
        total = len(block) if total is None else total
        whole, start, tables = len(block) == total, where.start or 0, tables_of(block)
        rows = sampled_rows(total, block)
        rows = rows[(rows >= start) & (rows < start + len(block))]
        keys = {
            (view, name): cell_prints(cells, whole)
            for view, table in tables.items()
            for name, cells in table.watched.items()
            if table.layout.left_out[name] in _KEY_ROLES
        }
        sample = _taken(block, rows - start) if tables else None
        return cls(rows, sample, _prints(block, whole), keys)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        shared = [key for key in parts[0].keys if all(key in part.keys for part in parts)]
        return cls(
            np.concatenate([part.rows for part in parts]),
            _joined([part.sample for part in parts]),
            np.concatenate([part.prints for part in parts]),
            {key: np.concatenate([part.keys[key] for part in parts]) for key in shared},
        )

    @functools.cached_property
    def copies(self) -> Copies:
        return Copies.among(self.prints)


def tables_of(source: Any) -> dict[Any, TypedTable]:
    """Each view that is present, or the only table under None. Images have none."""
    if isinstance(source, Views):
        return {view: table for view, table in source.tables.items() if table is not None}
    return {None: source} if isinstance(source, TypedTable) else {}


def with_numbers(source: Any, view: Any, numbers: np.ndarray) -> Any:
    """The source with other numbers in one of its `tables_of`."""
    table = dataclasses.replace(tables_of(source)[view], numbers=numbers)
    if isinstance(source, Views):
        return dataclasses.replace(source, tables=source.tables | {view: table})
    return table


def sampled_rows(total: int, source: Any) -> np.ndarray:
    """Rising positions, drawn by chance because even steps could keep to one of several sensors."""
    width = sum(len(table.layout.places) for table in tables_of(source).values())
    size = int(np.clip(_CELLS // max(width, 1), _FEWEST_ROWS, _MOST_ROWS))
    if total <= size:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, size, replace=False))


def _prints(block: Any, whole: bool) -> np.ndarray:
    if tables := tables_of(block):
        return functools.reduce(combined, (row_prints(own, whole) for own in tables.values()))
    if isinstance(block := block.images if isinstance(block, Photographs) else block, ImageFiles):
        return block.fingerprints()
    if isinstance(block, np.ndarray):
        return matrix_prints(block.reshape(len(block), np.prod(block.shape[1:], dtype=int)))
    return np.zeros(0, np.uint64)  # What another package's encoder has read.


def _taken(source: Any, rows: np.ndarray) -> Any:
    """These rows, without the spellings that only others have."""
    return source if len(rows) == len(source) else _joined([source[rows]])


def _joined(parts: Sequence[Any]) -> Any:
    """The rows of all the parts, in turn."""
    match first := parts[0]:
        case None:
            return None
        case np.ndarray():
            return np.concatenate(parts)
        case Views():
            tables = {view: _joined([p.tables[view] for p in parts]) for view in first.tables}
            return dataclasses.replace(first, tables=tables)
        case TypedTable():
            watched = [name for name in first.watched if all(name in p.watched for p in parts)]
            worded = [name for name in first.words if all(name in p.words for p in parts)]
            return TypedTable(
                first.layout,
                _joined([part.numbers for part in parts]),
                [*map(_joined, zip(*(part.categories for part in parts), strict=True))],
                [*map(_joined, zip(*(part.dates for part in parts), strict=True))],
                {name: _joined([part.watched[name] for part in parts]) for name in watched},
                {name: _joined([part.words[name] for part in parts]) for name in worded},
            )
    return _joined_texts(parts)


def _joined_texts(parts: Sequence["Distinct"]) -> "Distinct":
    import pyarrow as pa

    from mvad_jax.data.columns.text import counted

    texts = [part.texts.take(pa.array(part.codes, mask=part.codes < 0)) for part in parts]
    encoded = pa.concat_arrays(texts).dictionary_encode()
    return counted(encoded.dictionary, encoded.indices.fill_null(-1).to_numpy().astype(int))

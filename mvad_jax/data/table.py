"""Rows in memory, before their columns are understood."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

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
    files: np.ndarray | None = None
    """The file that each row is from, if there are several."""
    index: Collection[Name] = ()
    """The columns that label the rows, as the index of a frame does."""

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
        files = None if self.files is None else self.files[rows]
        return dataclasses.replace(self, columns=columns, lines=lines, origin=origin, files=files)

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

    def find(self, name: Name) -> int | None:
        """Where a column is, if the table has it."""
        with contextlib.suppress(ValueError):
            return self.positions([name])[0]
        return None

    def select(self, wanted: Sequence[Name]) -> "Table":
        """The wanted columns, in that order."""
        columns = [self.columns[position] for position in self.positions(wanted)]
        return dataclasses.replace(self, names=list(wanted), columns=columns)

    def place(self, row: int) -> str:
        """A row as its owner would look it up."""
        if self.lines is not None:
            return f"line {self.lines[row]}" + (
                "" if self.files is None else f" of {self.files[row]}"
            )
        return f"row {row if self.origin is None else self.origin.rows[row]}"

    def is_news(self, name: Name) -> bool:
        """Whether to tell of a column's faults: only once for all the parts of a larger input."""
        if self.origin is None:
            return True
        news = name not in self.origin.noted
        self.origin.noted.add(name)
        return news


class ByteShape(tuple[int, ...]):
    """The shape of a model's images if it knows 8 bits a pixel, to which 16-bit files are cut."""


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Examples, and what else is known of each. Any detector takes one in place of an array."""

    inputs: Any
    """Images as an array, or a table as an array or an Arrow table."""
    columns: dict[str, np.ndarray]
    """One entry for each example, such as its "file", "folder" or "label". Never a feature."""
    originals: Any = dataclasses.field(default=None, init=False, repr=False, compare=False)
    """The image files that were shrunk to these inputs unasked. A changed copy has none."""

    def standing_for(self, originals: Any) -> "Dataset":
        object.__setattr__(self, "originals", originals)
        return self

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def holds_images(self) -> bool:
        return getattr(self.inputs, "ndim", 2) > 2

    def as_table(self) -> Any:
        """The inputs for a detector that takes only tables: a pixel becomes a column."""
        if not self.holds_images:
            return self.inputs
        return self.inputs.reshape(len(self), np.prod(self.inputs.shape[1:]))


def distinct_names(names: Sequence[Name]) -> list[Name]:
    """Names that repeat are numbered, as pandas does it.

    >>> distinct_names(["a", "a", "a.1", "a"])
    ['a', 'a.2', 'a.1', 'a.3']
    """
    taken, repeats, found = set(names), Counter[Name](), []
    for name in names:
        own = name
        while repeats[name] and own in taken:
            own = f"{name}.{repeats[name]}"
            repeats[name] += own in taken
        repeats[name] += 1
        taken.add(own)
        found.append(own)
    return found


def check_width(columns: int) -> None:
    """Refuse a table so wide that it has most likely been turned on its side."""
    if columns > MOST_COLUMNS:
        raise ValueError(
            f"{columns:,} columns is past the limit of {MOST_COLUMNS:,}; examples go in rows"
        )


def _fold(name: Name) -> str:
    return str(name).strip().casefold()

"""The template that every method follows, in a folder of its own.

Its `model.py` can be traced. It holds a `Method`: a frozen dataclass of the settings and tuned
numbers that shape the computation. That is saved, and is the key of its compiled code.

Its `fit.py` is host code: `Settings`, and a generator `fit(rng, data, settings)` that yields a
`Run` wherever a network is to be trained, and returns a `Trained`.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import jax
import numpy as np
from jaxtyping import Array, Float, PyTree

from mvad_jax.numerics.blocks import map_blocks
from mvad_jax.storable import OwnCode, storable
from mvad_jax.training import BatchSource, History, Schedule, ShuffledRows, StreamedBatches

Function = TypeVar("Function", bound=Callable[..., Any])


class Cells(NamedTuple):
    """Finite features. A missing cell holds the typical 0, and is not `observed`."""

    values: Any
    observed: Any

    @classmethod
    def of(cls, features: PyTree, limit: float = math.inf) -> Any:
        """`Cells` in place of each array, in which NaN marks a gap. NumPy stays NumPy."""

        def cells(leaf: Any) -> Cells:
            xp = leaf.__array_namespace__()
            observed = ~xp.isnan(leaf)
            values = xp.where(observed, leaf, 0)
            in_place = {"out": values} if xp is np and values.dtype.kind == "f" else {}
            values = xp.clip(values, -limit, limit, **in_place)
            return cls(values.astype(np.float32, copy=False), observed)

        return jax.tree.map(cells, features)


class Attribution(NamedTuple):
    """For each feature, its non-negative part in the row's score, and the value expected of it."""

    blame: PyTree
    expected: PyTree


class Method(Protocol):
    """The scoring side of a method. `cells` is a batch: `Cells`, or a tuple of them for views.

    A method that was trained with conditions takes each row's as a third argument.
    """

    def score(self, params: PyTree, cells: Any, /) -> Float[Array, " n"]:
        """Each row's score, higher if more anomalous, whatever the other rows are."""

    def attribute(self, params: PyTree, cells: Any, /) -> Attribution:
        """Why each row scores as it does."""


@storable
@dataclasses.dataclass(frozen=True)
class Trained:
    """What `fit` returns."""

    method: Any
    params: PyTree
    history: History = dataclasses.field(default_factory=dict)
    details: Any = None
    """A record of what else the method found, such as the rows that it kept."""

    def scores(self, features: PyTree) -> np.ndarray:
        """The score of each row of arrays like those that it was fitted on."""
        return _scores(self.method, self.params, Cells.of(jax.device_get(features)))


def _scores(method: Method, params: PyTree, cells: Any) -> np.ndarray:
    return map_blocks(type(method).score, method, params, cells)


class AllRows(Protocol):
    """The rows to train on, where memory holds only a sample of them."""

    @property
    def seeks(self) -> bool:
        """Whether a few of them can be read without a pass over all."""

    def __len__(self) -> int: ...

    def batches(
        self, rng: np.random.Generator, size: int, convert: Callable[["TrainingData"], PyTree]
    ) -> Iterator[PyTree]:
        """Full batches without end. Every row comes once in each pass."""


class Length(Protocol):
    """The settings that say how long a run is."""

    @property
    def batch_size(self) -> int: ...

    @property
    def epochs(self) -> int | None: ...


@dataclasses.dataclass(frozen=True)
class TrainingData:
    """What `fit` learns from."""

    cells: Any
    labels: np.ndarray | None = None
    """1 for an anomaly, 0 for a normal row, and -1 for an unlabelled one."""
    condition: np.ndarray | None = None
    """Each row's class, counted from 0."""
    columns: Any = None
    """What the method needs to know of the features' columns, from `Plan.columns`."""
    held_out: Any = None
    """The cells that will set the threshold. No use of them may lower their own scores."""
    all_rows: AllRows | None = None
    score: Callable[[Method, PyTree, Any], np.ndarray] = _scores
    """Scores cells with the program that will score later, so that nothing more is compiled."""

    @classmethod
    def of(cls, features: PyTree, labels: Any = None, condition: Any = None) -> Self:
        """From standardised columns, pixels between 0 and 1, or a tuple of such tables as views."""
        labels, condition = (
            x if x is None else np.asarray(x, np.int32) for x in (labels, condition)
        )
        return cls(Cells.of(jax.device_get(features)), labels, condition)

    def batches(
        self,
        rng: np.random.Generator,
        held: PyTree,
        length: Length,
        steps: int,
        convert: Callable[["TrainingData"], PyTree] = lambda data: data.cells,
    ) -> tuple[BatchSource, Schedule, int]:
        """Batches, their schedule and the number of rows, for the epochs or else about `steps`.

        `held` is these rows in the form of a batch, and `convert` gives any others that form.
        """
        rows, size, epochs = len(jax.tree.leaves(held)[0]), length.batch_size, length.epochs
        more = self.all_rows
        if more is None or (epochs is None and (steps * size <= rows or not more.seeks)):
            return ShuffledRows(rng, held, size), Schedule.plan(rows, size, epochs, steps), rows
        batches = StreamedBatches(more.batches(rng.spawn(1)[0], size, convert))
        return batches, Schedule.plan(len(more), size, epochs, steps), len(more)


def own_network(network: Any) -> OwnCode | None:
    """What a method holds of a `network` setting, if that is a user's module."""
    return None if network is None or isinstance(network, str) else OwnCode("network", network)


def memoized(factory: Function) -> Function:
    """Give equal arguments the very same result, so that an equal method's step compiles once."""
    return functools.lru_cache(maxsize=64)(factory)  # type: ignore[return-value]

"""What a method receives and what it offers.

A method is a frozen dataclass of the settings that shape its computation. Being hashable, it is
the key under which its compiled code is kept. Weights and continuous settings are passed in.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

Function = TypeVar("Function", bound=Callable[..., Any])

_SUSPECTS = 8


class Cells(NamedTuple):
    """Finite, bounded features. A missing cell holds the typical 0, and is not `observed`."""

    values: Any
    observed: Any


class Attribution(NamedTuple):
    """For each feature, its non-negative part in the row's score, and the value expected of it."""

    blame: PyTree
    expected: PyTree


class Method(Protocol):
    """The scoring side of a method. `cells` is a batch: `Cells`, or a tuple of them for views."""

    def score(self, params: PyTree, cells: Any, /) -> Float[Array, " n"]:
        """Each row's score, higher if more anomalous, whatever the other rows are."""

    def attribute(self, params: PyTree, cells: Any, /) -> Attribution:
        """Why each row scores as it does."""


def memoized(factory: Function) -> Function:
    """Give equal arguments the very same result, so that an equal method's step compiles once."""
    return functools.lru_cache(maxsize=64)(factory)  # type: ignore[return-value]


def attribute_by_gradient(
    score: Callable[[Cells], Array], cells: Cells, expected: Array | None = None
) -> Attribution:
    """Blame each cell by how fast the score falls on the way to its expected, or typical, value."""
    expected = jnp.zeros_like(cells.values) if expected is None else expected
    slope = jax.grad(lambda values: score(cells._replace(values=values)).sum())(cells.values)
    return Attribution(jnp.maximum(slope * (cells.values - expected), 0), expected)


def attribute_by_repair(
    score: Callable[[Cells], Array], cells: Cells, predicted: Array
) -> Attribution:
    """Blame each cell of a table by how far the score falls when it alone is repaired.

    A repair is the value `predicted` from the other cells or, as those may be odd too, the typical
    value, whichever helps more. The gradient picks a few suspects, and only those are tried.
    """
    slope = jax.grad(lambda values: score(cells._replace(values=values)).sum())(cells.values)
    repairs = jnp.stack([predicted, jnp.zeros_like(predicted)])
    estimate = jnp.maximum(slope[None] * (cells.values[None] - repairs), 0).sum(0)
    features = estimate.shape[1]
    suspects = jax.lax.top_k(estimate, min(_SUSPECTS, features))[1]
    chosen = suspects.T[..., None] == jnp.arange(features)[None, None]

    def repaired_scores(cell: Array) -> Array:
        trials = jnp.where(cell[None], repairs, cells.values[None])
        return jax.lax.map(lambda values: score(cells._replace(values=values)), trials)

    falls = jnp.maximum(score(cells)[None, None] - jax.lax.map(repaired_scores, chosen), 0)
    to_predicted, to_typical = (chosen[:, None] * falls[..., None]).sum(0)
    # A trace of the estimate ranks the cells whose repair does not help, or was not tried.
    blame = jnp.maximum(to_predicted, to_typical) + estimate / 100
    return Attribution(blame, jnp.where(to_typical > 2 * to_predicted, 0, predicted))

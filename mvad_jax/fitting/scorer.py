"""Running a method on encoded rows, with their missing cells and the out-of-range term."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from mvad_jax.data.encoders.encoder import Features
from mvad_jax.data.encoders.scaling import KNEE, LIMIT
from mvad_jax.methods.template import Attribution, Cells, Method
from mvad_jax.numerics.blocks import in_blocks

Context = dict[str, Any]
"""Arrays with one entry per row, such as a known condition, passed to a method by keyword."""


class Scorer(NamedTuple):
    """A trained method, and the worth in its own units of a cell that is out of range."""

    method: Method
    params: PyTree
    range_weight: float

    def __call__(self, features: Features, **context: Any) -> Float[Array, " n"]:
        own, excess = _score_parts(self.method, self.params, (features, context))
        return own + self.range_weight * excess

    def scores(
        self, features: Features, context: Context, devices: Sequence[Any] = ()
    ) -> np.ndarray:
        """The same scores for any number of rows, with few compilations."""
        parts = score_parts(self.method, self.params, features, context, devices)
        return parts @ (1.0, self.range_weight)

    def attribution(self, features: Features, context: Context) -> Attribution:
        """Blame that sums to one in each row, or to zero where nothing is to blame."""
        job = functools.partial(_attribution, self.method, self.params)
        return in_blocks(job, (features, context))


def score_parts(
    method: Method,
    params: PyTree,
    features: Features,
    context: Context,
    devices: Sequence[Any] = (),
) -> np.ndarray:
    """Two columns: each row's score under the method, and how far its cells lie out of range."""
    job = functools.partial(_stacked_score_parts, method, params)
    return in_blocks(job, (features, context), devices)


def to_cells(features: Features) -> Any:
    """`Cells` in place of each array of features, in NumPy if it is given NumPy."""

    def cells(leaf: Any) -> Cells:
        xp = leaf.__array_namespace__()
        observed = ~xp.isnan(leaf)
        return Cells(xp.clip(xp.where(observed, leaf, 0), -LIMIT, LIMIT), observed)

    return jax.tree.map(cells, features)


def out_of_range(features: Features) -> Features:
    """Zero for any ordinary value, and growing with the logarithm of a wild one."""
    return jax.tree.map(
        lambda x: jnp.where(jnp.abs(x) > LIMIT, jnp.abs(x) - LIMIT, 0) / KNEE, features
    )


def _row_sums(tree: PyTree) -> Float[Array, " n"]:
    return jax.tree.reduce(jnp.add, jax.tree.map(lambda x: x.sum(range(1, x.ndim)), tree))


def _score_parts(method: Method, params: PyTree, rows: PyTree) -> tuple[Array, Array]:
    features, context = jax.tree.map(jnp.asarray, rows)
    with jax.default_matmul_precision("highest"):
        return method.score(params, to_cells(features), **context), _row_sums(
            out_of_range(features)
        )


@functools.partial(jax.jit, static_argnums=0)
def _stacked_score_parts(method: Method, params: PyTree, rows: PyTree) -> Float[Array, "n 2"]:
    return jnp.stack(_score_parts(method, params, rows), 1)


@functools.partial(jax.jit, static_argnums=0)
def _attribution(method: Method, params: PyTree, rows: PyTree) -> Attribution:
    features, context = rows
    blame, expected = method.attribute(params, to_cells(features), **context)
    blame = jax.tree.map(lambda b, x: jnp.where(jnp.isnan(x), 0, b), blame, features)
    excess = out_of_range(features)
    # The method's own score is worth about one range_weight in a row that is out of range.
    blame = jax.tree.map(jnp.add, _shares(blame), excess)
    return Attribution(_shares(blame), expected)


def _shares(blame: PyTree) -> PyTree:
    totals = jnp.maximum(_row_sums(blame), 1e-30)
    return jax.tree.map(lambda leaf: leaf / jnp.expand_dims(totals, range(1, leaf.ndim)), blame)

"""A view's columns as the few bounded features that its networks work on, and back.

Sparse text has far more columns than rows, and a network on those learns each row by heart, its
mismatched views included. So a wide view is reduced to its leading principal components.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from mvad_jax.numerics.linear import ridge_regression
from mvad_jax.storable import storable

WIDEST_UNREDUCED = 64
_POWER_ITERATIONS = 4
_SPARE_COMPONENTS = 10
_RIDGE = 1e-3

Columns = Float[Any, "... columns"]
Features = Float[Any, "... features"]


@storable
class ViewProjection(NamedTuple):
    """Principal components of unit-length rows, with rare columns weighted up as in tf-idf."""

    rarity: Columns
    mean: Columns
    basis: Float[Any, "columns features"]


@storable
class ViewSummary(NamedTuple):
    """The fitted maps between one view's encoded columns and its features."""

    median: Columns
    spread: Columns | None
    """The width of each column's tanh, or None where columns are not squashed."""
    projection: ViewProjection | None
    readout: Float[Any, "features columns"]
    offset: Columns

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.readout)


def summarize(summary: ViewSummary, x: Columns) -> Features:
    """Features of about unit variance, in NumPy for NumPy input and in JAX for JAX input.

    A column that mostly holds one value has next to no spread, so squashing makes it an indicator.
    """
    xp = x.__array_namespace__()
    columns = x - _like(summary.median, x)
    if summary.spread is not None:
        columns = 2 * xp.tanh(columns / _like(summary.spread, x))
    if summary.projection is None:
        return columns
    rarity, mean, basis = summary.projection
    centered = _unit_length(columns * _like(rarity, x)) - _like(mean, x)
    return _unit_length(centered @ basis) * basis.shape[1] ** 0.5


def restore(summary: ViewSummary, features: Features) -> Columns:
    """The columns that best fit `features`, which may be padded."""
    columns = features[..., : summary.width] @ summary.readout
    return columns + _like(summary.offset, columns)


def fit_summary(
    rng: np.random.Generator, x: np.ndarray, components: int | None, squash: bool = True
) -> ViewSummary:
    """Fit on the rows of one view. With `components=None` even a wide view keeps its columns."""
    low, median, high = np.quantile(x, [0.25, 0.5, 0.75], axis=0).astype(np.float32)
    deviation = x.std(0)
    spread = 1.5 * (high - low) + 1e-3 * np.where(deviation > 1e-3, deviation, 1)
    summary = ViewSummary(median, spread if squash else None, None, np.empty(0), np.empty(0))
    if components is not None and x.shape[1] > max(WIDEST_UNREDUCED, components):
        summary = summary._replace(
            projection=_fit_projection(rng, summarize(summary, x), components)
        )

    features = summarize(summary, x)
    readout = ridge_regression(features - features.mean(0), x, _RIDGE * len(x))
    return summary._replace(readout=readout, offset=x.mean(0) - features.mean(0) @ readout)


def _fit_projection(rng: np.random.Generator, x: np.ndarray, components: int) -> ViewProjection:
    used = np.minimum(1 + np.count_nonzero(x, axis=0), len(x) / 2)
    rarity = np.log(len(x) / used).astype(np.float32)
    rows = _unit_length(x * rarity)
    mean = rows.mean(0)
    rows = rows - mean
    # Randomised subspace iteration: linear in the rows and in the columns.
    span = rng.standard_normal((len(rows), components + _SPARE_COMPONENTS), np.float32)
    for _ in range(_POWER_ITERATIONS + 1):
        span = np.linalg.qr(rows @ (rows.T @ span))[0]
    directions = np.linalg.svd(span.T @ rows, full_matrices=False)[2][:components]
    return ViewProjection(rarity, mean, np.ascontiguousarray(directions.T))


def _unit_length(x: Columns) -> Columns:
    return x / ((x * x).sum(-1, keepdims=True) + 1e-12) ** 0.5


def _like(values: Columns, x: Columns) -> Columns:
    return values.reshape((1,) * (x.ndim - 1) + (-1,))

"""The steps of a multi-view fit that come before and after training."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Key, PyTree, Scalar

from mvad_jax.methods.multiview.calibration import (
    TYPICAL_LIMIT,
    ViewCalibration,
    fit_calibration,
    pooled,
)
from mvad_jax.methods.multiview.evidence import (
    Evidence,
    TrainedViews,
    gather_evidence,
    known_entries,
)
from mvad_jax.methods.multiview.stacked import ViewBatch, ViewModel, sample_rows, stack_views
from mvad_jax.methods.multiview.summary import ViewSummary, fit_summary
from mvad_jax.methods.template import Cells, memoized
from mvad_jax.training import Diagnostics, Hyper, TrainState, TrainStep, make_train_step, tilted

_REFERENCE_ROWS = 512
_BLOCK_ROWS = 8192
# Far outside the features' range, so that a spare reference row is nobody's neighbour.
_FAR = 100.0


def fit_summaries(
    rng: np.random.Generator, cells: Sequence[Cells], components: int | None
) -> tuple[ViewSummary, ...]:
    """Each view's summary, from a sample of the rows that have it."""
    samples = [view.values[sample_rows(rng, view.observed.any(1))] for view in cells]
    return tuple(fit_summary(rng, sample, components) for sample in samples)


def training_rows(summaries: Sequence[ViewSummary], cells: Sequence[Cells]) -> ViewBatch:
    """Every row's features, computed in blocks to spare memory."""
    present = np.stack([view.observed.any(1) for view in cells], axis=1)
    features = np.empty((*present.shape, max(s.width for s in summaries)), np.float32)
    for start in range(0, len(present), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        features[block] = stack_views(summaries, [view.values[block] for view in cells])
    return ViewBatch(features, present)


@memoized
def train_step(model: ViewModel, aggregate: Callable[..., Scalar]) -> TrainStep:
    """A step on the weighted sum of the model's terms. Its diagnostics hold each term's mean."""

    def loss(
        params: PyTree, key: Key[Array, ""], batch: ViewBatch, hyper: Hyper
    ) -> tuple[Scalar, Diagnostics]:
        terms = model.terms(params, key, batch, hyper)
        total = sum(hyper[f"{name}_weight"] * term for name, term in terms.items())
        # Per view, or an aggregation would take a row with a gap for an easy one.
        losses = total / jnp.maximum(batch.present.sum(1), 1) + hyper["loss_floor"]
        return tilted(aggregate, hyper)(losses), jax.tree.map(jnp.mean, terms)

    return make_train_step(loss, optax.adam, part="networks")


def calibrate(
    rng: np.random.Generator,
    summaries: tuple[ViewSummary, ...],
    state: TrainState,
    sample: tuple[Cells, ...],
    measure: Callable[[TrainedViews, tuple[Cells, ...]], Evidence],
) -> tuple[TrainedViews, dict[str, ViewCalibration], dict[str, Any]]:
    """Learn from a shuffled sample of the training rows what typical evidence looks like."""
    params, hyper = state.params, state.hyper
    reference = np.full((*params["layout"]["weights"].shape, _REFERENCE_ROWS), _FAR, np.float32)
    scales = tuple(np.ones_like(summary.median) for summary in summaries)
    trained = TrainedViews(summaries, params, hyper, scales, reference)
    first = measure(trained, sample)

    # Attribute outliers resemble each other, and would vouch for each other as neighbours.
    errors, present = first.parts["reconstruction"], first.present
    rough = fit_calibration(errors, present)
    oddness = np.sum(present * (errors - rough.median) / rough.spread, axis=1)
    typical = oddness <= TYPICAL_LIMIT * present.sum(1)
    kept = first.features[typical][:_REFERENCE_ROWS]
    # JAX may share the memory of an array that it was given, so this is a new one.
    reference = np.dstack([np.moveaxis(kept, 0, -1), reference[..., len(kept) :]])
    scales = tuple(
        _residual_scale(residuals[typical], view.observed[typical])
        for residuals, view in zip(first.residuals, sample, strict=True)
    )
    trained = trained._replace(residual_scales=scales, reference=reference)

    known, whole = known_entries(present), measure(trained, sample)
    calibrations = {name: fit_calibration(whole.parts[name], known[name]) for name in known}
    thinned = measure(trained, _with_views_hidden(rng, sample, present))
    return trained, calibrations, _gap_shifts(calibrations, whole, thinned)


def _with_views_hidden(
    rng: np.random.Generator, sample: tuple[Cells, ...], present: Any
) -> tuple[Cells, ...]:
    """Each row with some, but not all, of its views missing."""
    turns = np.where(present, rng.random(present.shape), np.inf).argsort(1).argsort(1)
    kept = turns < rng.integers(1, present.sum(1, keepdims=True).clip(2))
    return tuple(
        Cells(view.values * kept[:, [v]], view.observed & kept[:, [v]])
        for v, view in enumerate(sample)
    )


def _gap_shifts(
    calibrations: dict[str, ViewCalibration], whole: Evidence, thinned: Evidence
) -> dict[str, np.ndarray]:
    """Fewer views look calmer: a decoded view is near everything, and skewed terms add up."""
    present = np.vstack([whole.present, thinned.present])
    known, counts, views = known_entries(present), present.sum(1), present.shape[1]
    shifts = {name: np.zeros((views + 1, views), np.float32) for name in calibrations}
    for name, calibration in calibrations.items():
        values = np.concatenate([whole.parts[name], thinned.parts[name]])
        levels = pooled(calibration, values, known[name])
        fullest = _without_tails(levels[counts == counts.max()]).mean()
        for count in np.unique(counts):
            # A ridge regression of the level on which views are there.
            x = present[counts == count].astype(float)
            y = _without_tails(levels[counts == count]) - fullest
            effects = np.linalg.solve(x.T @ x + np.eye(views), x.T @ (y - y.mean()))
            shifts[name][count] = y.mean() / count + effects
    return shifts


def _without_tails(levels: np.ndarray) -> np.ndarray:
    return levels.astype(float).clip(*np.quantile(levels, [0.1, 0.8]))


def _residual_scale(residuals: np.ndarray, observed: np.ndarray) -> np.ndarray:
    scale = residuals.sum(0) / np.maximum(observed.sum(0), 1)
    return (scale + 0.1 * scale.mean() + 1e-3).astype(np.float32)


@functools.partial(jax.jit, static_argnums=0)
def batch_evidence(model: ViewModel, trained: TrainedViews, cells: tuple[Cells, ...]) -> Evidence:
    """The evidence that calibration needs, for a batch of rows."""
    with jax.default_matmul_precision("highest"):
        evidence = jax.vmap(functools.partial(gather_evidence, model, trained))(cells)
    return evidence._replace(expected=(), prediction_errors=())

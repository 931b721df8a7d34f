"""The steps of a multi-view fit that come before and after training."""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Key, PyTree, Scalar

from mvad_jax.methods.base import Cells, once
from mvad_jax.methods.multiview.calibration import TYPICAL_LIMIT, ViewCalibration, fit_calibration
from mvad_jax.methods.multiview.evidence import (
    Evidence,
    TrainedViews,
    gather_evidence,
    known_entries,
)
from mvad_jax.methods.multiview.stacked import ViewBatch, ViewModel, sample_rows, stack_views
from mvad_jax.methods.multiview.summary import ViewSummary, fit_summary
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


@once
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
    summaries: tuple[ViewSummary, ...],
    state: TrainState,
    sample: tuple[Cells, ...],
    measure: Callable[[TrainedViews], Evidence],
) -> tuple[TrainedViews, dict[str, ViewCalibration]]:
    """Learn what typical evidence looks like. `measure` gathers it on the shuffled `sample`."""
    params, hyper = state.params, state.hyper
    reference = np.full((*params["layout"]["weights"].shape, _REFERENCE_ROWS), _FAR, np.float32)
    scales = tuple(np.ones_like(summary.median) for summary in summaries)
    trained = TrainedViews(summaries, params, hyper, scales, reference)
    first = measure(trained)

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

    known, parts = known_entries(present), measure(trained).parts
    return trained, {name: fit_calibration(parts[name], known[name]) for name in parts}


def _residual_scale(residuals: np.ndarray, observed: np.ndarray) -> np.ndarray:
    scale = residuals.sum(0) / np.maximum(observed.sum(0), 1)
    return (scale + 0.1 * scale.mean() + 1e-3).astype(np.float32)


@functools.partial(jax.jit, static_argnums=0)
def batch_evidence(model: ViewModel, trained: TrainedViews, cells: tuple[Cells, ...]) -> Evidence:
    """The evidence that calibration needs, for a batch of rows."""
    with jax.default_matmul_precision("highest"):
        evidence = jax.vmap(functools.partial(gather_evidence, model, trained))(cells)
    return evidence._replace(expected=(), prediction_errors=())

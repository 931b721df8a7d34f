"""Training either multi-view model, and learning what its evidence on typical rows looks like."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from mvad_jax.methods.aggregation import Aggregation, resolve_aggregation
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
from mvad_jax.methods.multiview.model import PARTS, CalibratedViews, MultiViewScorer
from mvad_jax.methods.multiview.stacked import (
    ViewBatch,
    ViewModel,
    describe_layout,
    sample_rows,
    stack_views,
    train_step,
)
from mvad_jax.methods.multiview.summary import ViewSummary, fit_summary
from mvad_jax.methods.template import Cells, Trained, TrainingData
from mvad_jax.numerics.blocks import map_blocks
from mvad_jax.numerics.linear import ridge_regression
from mvad_jax.training import (
    Run,
    Training,
    TrainState,
)

_CALIBRATED_WEIGHTS = {"reconstruction": 0.7, "isolation": 2.0, "cross": 1.0, "alignment": 1.0}
_SHARED_HYPER = (
    "reconstruction_weight",
    "cross_weight",
    "input_noise",
    "loss_floor",
    "learning_rate",
)
# Much longer, and a small table's mismatched rows are learnt by heart.
_EPOCHS = 75
_FEWEST_STEPS, _MOST_STEPS = 200, 600
_REFERENCE_ROWS = 512
_BLOCK_ROWS = 8192
# Far outside the features' range, so that a spare reference row is nobody's neighbour.
_FAR = 100.0


@dataclasses.dataclass(frozen=True)
class Settings:
    """A model, the continuous settings that only it reads, and those that both models share."""

    model: ViewModel
    model_hyper: Mapping[str, float]
    components: int | None = 24
    squash: bool = True
    reconstruction_weight: float = 0.3
    cross_weight: float = 1.0
    balance_views: bool = True
    input_noise: float = 0.3
    aggregation: Aggregation = "erm"
    t: float | None = None
    loss_floor: float = 1.0
    scoring: str = "calibrated"
    score_weights: Mapping[str, float] | None = None
    epochs: int | None = None
    batch_size: int = 64
    learning_rate: float = 3e-3


def fit(rng: np.random.Generator, data: TrainingData, settings: Settings) -> Training[Trained]:
    """Learn how the views of a row, given as a tuple, predict each other."""
    aggregate, t = resolve_aggregation(settings.aggregation, settings.t)
    shared = {name: getattr(settings, name) for name in _SHARED_HYPER}
    hyper = {**shared, **settings.model_hyper, "t": t}
    weights, model, cells = _score_weights(hyper, settings), settings.model, data.cells

    samples = [view.values[sample_rows(rng, view.observed.any(1))] for view in cells]
    summaries = tuple(
        fit_summary(rng, sample, settings.components, settings.squash) for sample in samples
    )
    rows = _training_rows(summaries, cells)
    if rows.present.sum(1).max() < 2:
        raise ValueError("no training row has two views, so there is nothing to compare")
    step = train_step(model, aggregate)
    params = model.init(rng, rows, describe_layout(summaries, settings.balance_views))
    steps = np.clip(_EPOCHS * len(rows.present) // settings.batch_size, _FEWEST_STEPS, _MOST_STEPS)
    batches, schedule, _ = data.batches(
        rng, rows, settings, int(steps), lambda more: _training_rows(summaries, more.cells)
    )
    state, history = yield Run(step, step.start(rng, params, **hyper), batches, schedule)

    chosen = sample_rows(rng, rows.present.any(1))
    sample = jax.tree.map(lambda leaf: leaf[chosen], cells)
    scorer = MultiViewScorer(model, settings.scoring == "calibrated")
    calibrated = CalibratedViews(*_calibrate(rng, scorer, summaries, state, sample), weights)
    return Trained(scorer, calibrated, history)


def _score_weights(hyper: dict[str, float], settings: Settings) -> dict[str, Any]:
    trained = {name: hyper.get(f"{name}_weight") for name in PARTS}
    if settings.scoring == "loss":
        weights = {name: weight or 0.0 for name, weight in trained.items()}
    else:
        weights = {name: w * (trained[name] != 0) for name, w in _CALIBRATED_WEIGHTS.items()}
    weights |= settings.score_weights or {}
    if not any(trained.values()) or not any(weights.values()):
        raise ValueError("every term has weight 0; training and scoring each need at least one")
    return {name: np.asarray(weight, np.float32) for name, weight in weights.items()}


def _training_rows(summaries: Sequence[ViewSummary], cells: Sequence[Cells]) -> ViewBatch:
    """Every row's features, computed in blocks to spare memory."""
    present = np.stack([view.observed.any(1) for view in cells], axis=1)
    features = np.empty((*present.shape, max(s.width for s in summaries)), np.float32)
    for start in range(0, len(present), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        features[block] = stack_views(summaries, [view.values[block] for view in cells])
    return ViewBatch(features, present)


def _calibrate(
    rng: np.random.Generator,
    scorer: MultiViewScorer,
    summaries: tuple[ViewSummary, ...],
    state: TrainState,
    sample: tuple[Cells, ...],
) -> tuple[TrainedViews, dict[str, ViewCalibration], dict[str, Any]]:
    """Learn from a shuffled sample of the training rows what typical evidence looks like."""
    params, hyper = state.params, state.hyper
    measure = functools.partial(map_blocks, _evidence, scorer)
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


def _evidence(scorer: MultiViewScorer, trained: TrainedViews, cells: tuple[Cells, ...]) -> Evidence:
    evidence = jax.vmap(functools.partial(gather_evidence, scorer.model, scorer.tuning, trained))(
        cells
    )
    return evidence._replace(expected=(), prediction_errors=())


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
            # The level, by which views are there.
            x = present[counts == count].astype(float)
            y = _without_tails(levels[counts == count]) - fullest
            shifts[name][count] = y.mean() / count + ridge_regression(x, y - y.mean(), 1)
    return shifts


def _without_tails(levels: np.ndarray) -> np.ndarray:
    return levels.astype(float).clip(*np.quantile(levels, [0.1, 0.8]))


def _residual_scale(residuals: np.ndarray, observed: np.ndarray) -> np.ndarray:
    scale = residuals.sum(0) / np.maximum(observed.sum(0), 1)
    return (scale + 0.1 * scale.mean() + 1e-3).astype(np.float32)

"""One fit from top to bottom: hold out, encode, train, score and set the threshold."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.data.notices import tell
from mvad_jax.data.rows import Rows, StreamedRows
from mvad_jax.data.streams.stream import Stream
from mvad_jax.fitting import thresholds
from mvad_jax.fitting.descriptors import OwnRows, described
from mvad_jax.fitting.fitted import FIXED, Fitted, Sample, ThresholdRule
from mvad_jax.fitting.plan import Plan
from mvad_jax.fitting.sampling import hold_out, with_followers
from mvad_jax.fitting.scorer import Scorer
from mvad_jax.fitting.streaming import StreamedEpochs
from mvad_jax.fitting.training_set import TrainingSet
from mvad_jax.methods.template import Cells, Method, Trained, TrainingData
from mvad_jax.numerics.blocks import take_rows
from mvad_jax.numerics.sampling import fixed_sample, some_of
from mvad_jax.training import Callback, DivergenceError, Optimizer, Training, fetched

THRESHOLD_ROWS = 250_000


class Job(NamedTuple):
    """A plan, and the settings that every detector has."""

    name: str
    plan: Plan
    rule: ThresholdRule
    seed: int | None
    bfloat16: bool
    settings: dict[str, Any]
    """All that the result depends on."""
    optimizer: Optimizer | None = None
    callback: Callback | None = None


def fit(job: Job, given: TrainingSet, devices: Sequence[Any]) -> Training[Fitted]:
    """The whole fit, which waits wherever a network is to be trained."""
    plan, rule, rng = job.plan, job.rule, np.random.default_rng(job.seed)
    known, stream, sampled = given.held_known, given.rows.stream, given.sampled

    trained_on = held_out = lateness = None
    if rule.contamination == 0:
        lateness = given.profile.lateness(given.held)
        trained_on, held_out = hold_out(
            rng, given.uniform, known, rule.false_alarm_rate, lateness, plan.rows_to_spare
        )
        if plan.labels_are_verdicts:
            trained_on = trained_on[known.labels[trained_on] != 1]
    seen, pool = trained_on, np.arange(len(given.held)) if trained_on is None else trained_on
    if len(pool) > plan.most_rows:
        seen = some_of(rng, pool, plan.most_rows)

    taught = given if lateness is None else given.drifted(rng, lateness, pool)
    encoded = taught.encoded(plan.encoder, trained_on)
    all_rows = None
    if stream is not None and sampled is not None:
        unseen = sampled[[] if held_out is None else held_out]
        if lateness is not None and held_out is not None:
            unseen = with_followers(sampled, held_out, len(stream))
        all_rows = StreamedEpochs(stream, given.known, encoded, unseen)
        if plan.epochs_need_memory:
            tell(
                f"{job.name} keeps state for each row, so its epochs pass over a sample "
                f"of {len(sampled):,} of the {len(stream):,} rows"
            )
    labels, condition = take_rows(known, seen)
    data = TrainingData(
        encoded.cells(seen),
        labels,
        condition,
        plan.columns(encoded.encoder),
        # A method may keep held-out rows as neighbours, which in a series are each other's twins.
        encoded.cells(held_out) if held_out is not None and lateness is None else None,
        all_rows,
        functools.partial(_own_scores, len(given.held)),
    )

    training = plan.fit(rng, data, plan.settings)
    trained = training if isinstance(training, Trained) else (yield from training)
    trained = dataclasses.replace(trained, params=fetched(trained.params))

    scorer = Scorer(trained.method, trained.params)
    features = encoded.features if taught is given else encoded.encoder.encode(given.held)
    parts = _finite((yield from scorer.parts_together(features, known.condition, devices)))
    # One unit out of range outweighs any difference that the method saw in training.
    range_weight = float(np.ptp(take_rows(parts[:, 0], trained_on))) or 1.0
    scores = parts @ (1.0, range_weight)
    fitted = Fitted(
        encoded.encoder,
        trained,
        [leaf.shape[1:] for leaf in jax.tree.leaves(encoded.features)],
        range_weight,
        scores,
        trained_on,
        calibration=None if held_out is None else scores[held_out],
        threshold=math.inf,
        rule=rule,
        conditions=given.conditions,
        choice=plan.choice,
        source=given.rows.source if plan.keeps_source else None,
        profile=given.profile,
        own_rows=OwnRows(described(scorer, features), scores, held_out),
    )
    if stream is not None and sampled is not None:
        fitted = _with_all_scored(fitted, plan, stream, sampled, given.known.condition, devices)
    return with_threshold(fitted, rule, plan.automatic_threshold)


def with_threshold(
    fitted: Fitted, rule: ThresholdRule, automatic: Callable[[Fitted], float]
) -> Fitted:
    """The same fit under this rule."""
    if rule.contamination == FIXED:
        threshold = fitted.threshold
    elif isinstance(rule.contamination, str):
        threshold = automatic(fitted)
    elif rule.contamination > 0:
        threshold = thresholds.share_cut(fitted.typical_scores, rule.contamination)
    elif fitted.calibration is not None and len(fitted.calibration):
        series = fitted.known_profile.is_series
        threshold = thresholds.conformal_cut(fitted.calibration, rule.false_alarm_rate, series)
    else:
        raise ValueError(
            "a false-alarm rate needs clean rows that training did not see: pass them as "
            "calibration=, or fit again with contamination=0"
        )
    return dataclasses.replace(fitted, threshold=threshold, rule=rule)


def score_rows(fitted: Fitted, rows: Rows, condition: Any, devices: Sequence[Any]) -> np.ndarray:
    """Every row's score, in order."""
    scores = np.empty(len(rows))
    for where, features in rows.map(lambda where, block: (where, fitted.encoder.encode(block))):
        own = None if condition is None else condition[where]
        scores[where] = fitted.with_verdicts(features, fitted.scorer.scores(features, own, devices))
    return scores


def _with_all_scored(
    fitted: Fitted,
    plan: Plan,
    stream: Stream,
    sampled: np.ndarray,
    condition: Any,
    devices: Sequence[Any],
) -> Fitted:
    """A fit on a sample, with the scores that set its threshold and, unless unwanted, all."""
    most = THRESHOLD_ROWS if stream.scored else int(min(THRESHOLD_ROWS, plan.threshold_rows))
    typical = fixed_sample(len(stream), max(most, stream.sample_rows), seed=1)
    rows = StreamedRows(stream if stream.scored else stream.only(typical), fitted.encoder.read)
    condition = take_rows(condition, None if stream.scored else typical)
    scores = _finite(score_rows(fitted, rows, condition, devices))
    sample = Sample(len(stream), sampled, scores[typical] if stream.scored else scores)
    return dataclasses.replace(fitted, sample=sample, all_scores=scores if stream.scored else None)


def _own_scores(job_rows: int, method: Method, params: PyTree, cells: Cells) -> np.ndarray:
    features = np.where(cells.observed, cells.values, np.nan)
    return Scorer(method, jax.device_put(params)).parts(features, job_rows=job_rows)[:, 0]


def _finite(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise DivergenceError("some scores are not finite")
    return scores

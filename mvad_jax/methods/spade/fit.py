"""Alternating between the members' verdict and an epoch on the labels that it gives."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.methods.one_class import GaussianDensity
from mvad_jax.methods.one_class.fit import Classifier, sized
from mvad_jax.methods.one_class.preparation import prepare
from mvad_jax.methods.refinement.pseudo_labels import (
    ANOMALY,
    LABELS,
    NORMAL,
    UNLABELLED,
    Groups,
    vetoed,
)
from mvad_jax.methods.spade.model import SelfTraining, SpadeParams, Verdict
from mvad_jax.methods.template import Trained, TrainingData, own_network
from mvad_jax.numerics.blocks import map_blocks
from mvad_jax.numerics.sampling import new_key
from mvad_jax.numerics.spreads import quartile_spread
from mvad_jax.storable import storable
from mvad_jax.training import (
    BatchSource,
    History,
    Pause,
    Run,
    Schedule,
    ShuffledRows,
    Training,
    alternating,
)

_EPOCHS = 10
_STEPS_PER_EPOCH = (30, 200)
_LEAST_TRUSTED_SHARE = 0.25
_LEAST_ROWS_PER_MEMBER = 8


@dataclasses.dataclass(frozen=True)
class Settings:
    """As `mvad_jax.SPADE` describes them."""

    classifier: Classifier = GaussianDensity(shrinkage=0.05)
    members: int = 5
    members_see: str | None = None
    refine_members: bool = True
    most_pseudo_anomalies: float = 0.1
    veto: float = 0.2
    one_class_weight: float = 0.5
    hidden: Sequence[int] | str = (64, 32)
    network: Any = None
    alpha: float = 1.0
    beta: float = 1.0
    balanced: bool = True
    epochs: int | None = None
    batch_size: int = 128
    learning_rate: float = 2e-3
    knee: float | None = 2.0
    flag_step: float | None = 0.3


@storable
class Labelling(NamedTuple):
    """The training rows' labels, the same with the last verdict, and the members' last cuts."""

    labels: np.ndarray
    pseudo_labels: np.ndarray
    cuts: Any


def fit(rng: np.random.Generator, data: TrainingData, settings: Settings) -> Training[Trained]:
    """Learn from a few labels, which need not be typical, and from the unlabelled rest."""
    if (labels := data.labels) is None:
        raise ValueError("SPADE expected a label for each row: 1, 0, or -1 where there is none")
    places = Groups(*(np.flatnonzero(labels == label) for label in LABELS))
    if not len(places.unlabelled):  # The members still need rows to share out.
        places = places._replace(unlabelled=places.normal)
        settings = dataclasses.replace(settings, alpha=0)
    counts = Groups(*map(len, places))
    if not counts.anomalous:  # All that the predictor knows of anomalies is then the members' view.
        settings = dataclasses.replace(settings, veto=0)
    if not counts.unlabelled:
        raise ValueError("no normal or unlabelled row is left to train on after calibration")
    preparation, rows = prepare(rng, data.cells, settings.knee, settings.flag_step)
    rows = rows[np.concatenate(places)]
    method = SelfTraining(
        _widths(settings.hidden, rows),
        rows.shape[1:],
        sized(settings.classifier, counts.unlabelled),
        max(1, min(settings.members, counts.unlabelled // _LEAST_ROWS_PER_MEMBER)),
        settings.members_see or ("both" if rows.ndim == 2 else "code"),
        own=own_network(settings.network),
    )
    network, history, verdict = yield from _self_train(rng, method, rows, counts, settings)

    trained = network, verdict.members
    usual = map_blocks(SelfTraining.parts, method, trained, rows[counts.anomalous :])
    lower, centres, upper = np.quantile(usual, [0.25, 0.5, 0.75], axis=0)
    spreads = np.maximum(quartile_spread(lower, upper), usual.std(0) / 10 + 1e-3)
    weights = [1 - settings.one_class_weight, settings.one_class_weight]
    params = SpadeParams(preparation, *trained, *np.array([centres, spreads, weights], np.float32))

    guessed = labels.copy()
    guessed[places.unlabelled] = vetoed(verdict.pseudo_labels, verdict.logits, settings.veto)
    details = Labelling(labels, np.where(labels == UNLABELLED, guessed, labels), verdict.cuts)
    return Trained(method, params, history, details)


class GroupedBatches:
    """Batches with a fixed number of rows from each group, however few of them are labelled."""

    def __init__(self, sources: Groups) -> None:
        self.sources = sources
        self.batch_bytes = sum(source.batch_bytes for source in jax.tree.leaves(sources))

    def take(self, steps: int, capacity: int) -> Groups:
        def take_from(source: BatchSource) -> PyTree:
            return source.take(steps, capacity)

        return jax.tree.map(take_from, self.sources)


def _self_train(
    rng: np.random.Generator,
    method: SelfTraining,
    rows: np.ndarray,
    counts: Groups,
    settings: Settings,
) -> Training[tuple[PyTree, History, Verdict]]:
    groups, on_device, size = Groups.split(rows, counts), jax.device_put(rows), settings.batch_size
    anomalous, normal = [
        ShuffledRows(rng.spawn(1)[0], (group, np.full(count, label, np.int32)), -(-size // 4))
        if count
        else None
        for group, count, label in zip(groups[:2], counts, LABELS, strict=False)
    ]

    def judged(last: Verdict | None, network: PyTree) -> tuple[Verdict, GroupedBatches]:
        weights = _member_weights(last if settings.refine_members else None, counts.unlabelled)
        most = float(settings.most_pseudo_anomalies)
        verdict = jax.device_get(
            method.judge(new_key(rng), network, on_device, counts, weights, most)
        )
        taught = verdict.pseudo_labels
        if last is not None:
            taught = vetoed(taught, verdict.logits, settings.veto)
        elif settings.veto and counts.normal:
            # The predictor first forms an opinion of its own, from the labels alone.
            taught = np.full_like(taught, UNLABELLED)
        rest = ShuffledRows(rng, (groups.unlabelled, taught), size)
        return verdict, GroupedBatches(Groups(anomalous, normal, rest))

    def relabel(last: Verdict, pause: Pause) -> tuple[Verdict, Pause]:
        verdict, batches = judged(last, pause.state.params)
        return verdict, pause._replace(batches=batches)

    step = method.train_step()
    share = counts.anomalous / max(counts.anomalous + counts.normal, 1)
    state = step.init(
        rng,
        method.init(rng, rows),
        learning_rate=settings.learning_rate,
        alpha=settings.alpha,
        beta=settings.beta,
        anomaly_weight=0.5 if settings.balanced else share,
    )
    one_pass = -(-counts.unlabelled // size)
    steps = one_pass if settings.epochs else int(np.clip(one_pass, *_STEPS_PER_EPOCH))
    verdict, batches = judged(None, state.params)
    run = Run(step, state, batches, Schedule(settings.epochs or _EPOCHS, steps))
    state, history, verdict = yield from alternating(run, verdict, relabel)
    return state.params, history, verdict


def _widths(hidden: Sequence[int] | str, rows: np.ndarray) -> tuple[int, ...]:
    if hidden == "half":  # Half of an image's pixels would be too wide a code for a Gaussian.
        hidden = (max(rows.shape[1] // 2, 1),) * 2 if rows.ndim == 2 else Settings.hidden
    return tuple(map(int, hidden))


def _member_weights(last: Verdict | None, rows: int) -> np.ndarray:
    if last is None:
        return np.ones(rows, np.float32)
    # Members fitted on ever fewer rows would narrow the normal class without end.
    labels = np.asarray(last.pseudo_labels)
    options = (labels == NORMAL, labels != ANOMALY, np.ones(rows, bool))
    return next(w for w in options if w.mean() >= _LEAST_TRUSTED_SHARE).astype(np.float32)

"""Alternating between the members' verdict and an epoch on the labels that it gives."""

import dataclasses
import functools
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
from mvad_jax.numerics.sampling import key_from, new_seed
from mvad_jax.numerics.spreads import quartile_spread
from mvad_jax.storable import storable
from mvad_jax.training import (
    Calling,
    GroupedBatches,
    History,
    Pause,
    Run,
    Schedule,
    ShuffledRows,
    Training,
    alternating,
    called,
    fetched,
    once,
    resident,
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
    places = _places(labels)
    if not (labels == UNLABELLED).any():
        settings = dataclasses.replace(settings, alpha=0)
    counts = Groups(*map(len, places))
    if not counts.anomalous:  # All that the predictor knows of anomalies is then the members' view.
        settings = dataclasses.replace(settings, veto=0)
    if not counts.unlabelled:
        raise ValueError("no normal or unlabelled row is left to train on after calibration")
    preparation, rows = prepare(rng, data.cells, settings.knee, settings.flag_step)
    rows = once(_in_groups, rows, labels)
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
    in_blocks = functools.partial(map_blocks, SelfTraining.parts)
    parts = yield from called(SelfTraining.parts, method, trained, rows, alone=in_blocks)
    usual = fetched(parts)[counts.anomalous :]
    lower, centres, upper = np.quantile(usual, [0.25, 0.5, 0.75], axis=0)
    spreads = np.maximum(quartile_spread(lower, upper), usual.std(0) / 10 + 1e-3)
    weights = [1 - settings.one_class_weight, settings.one_class_weight]
    params = SpadeParams(preparation, *trained, *np.array([centres, spreads, weights], np.float32))

    guessed = labels.copy()
    guessed[places.unlabelled] = vetoed(verdict.pseudo_labels, verdict.logits, settings.veto)
    details = Labelling(labels, np.where(labels == UNLABELLED, guessed, labels), verdict.cuts)
    return Trained(method, params, history, details)


def _places(labels: np.ndarray) -> Groups:
    places = Groups(*(np.flatnonzero(labels == label) for label in LABELS))
    # Where every row is labelled, the members still need rows to share out.
    return places if len(places.unlabelled) else places._replace(unlabelled=places.normal)


def _in_groups(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return rows[np.concatenate(_places(labels))]


def _uploaded(rows: np.ndarray, counts: Groups) -> tuple[jax.Array, Groups]:
    """All rows for the verdicts, and each group with its given labels for the batches."""
    groups = [
        (group, np.full(count, label, np.int32)) if count else None
        for group, count, label in zip(Groups.split(rows, counts), counts, LABELS, strict=True)
    ]
    return jax.device_put(rows), resident(Groups(*groups))


def _judge(
    static: tuple[SelfTraining, Groups], seed: Any, network: PyTree, rows: Any, *others: Any
) -> Verdict:
    method, counts = static
    return method.judge(key_from(seed), network, rows, counts, *others)


def _self_train(
    rng: np.random.Generator,
    method: SelfTraining,
    rows: np.ndarray,
    counts: Groups,
    settings: Settings,
) -> Training[tuple[PyTree, History, Verdict]]:
    (on_device, groups), size = once(_uploaded, rows, counts), settings.batch_size
    anomalous, normal = [
        group and ShuffledRows(rng.spawn(1)[0], group, -(-size // 4)) for group in groups[:2]
    ]

    def judged(last: Verdict | None, network: PyTree) -> Calling[tuple[Verdict, GroupedBatches]]:
        weights = _member_weights(last if settings.refine_members else None, counts.unlabelled)
        arrays = new_seed(rng), network, on_device, weights, float(settings.most_pseudo_anomalies)
        verdict = yield from called(_judge, (method, counts), *arrays)
        labels, logits = fetched((verdict.pseudo_labels, verdict.logits))
        verdict = verdict._replace(pseudo_labels=labels, logits=logits)
        taught = verdict.pseudo_labels
        if last is not None:
            taught = vetoed(taught, verdict.logits, settings.veto)
        elif settings.veto and counts.normal:
            # The predictor first forms an opinion of its own, from the labels alone.
            taught = np.full_like(taught, UNLABELLED)
        rest = ShuffledRows(rng, (groups.unlabelled[0], taught), size)
        return verdict, GroupedBatches(Groups(anomalous, normal, rest))

    def relabel(last: Verdict, pause: Pause) -> Calling[tuple[Verdict, Pause]]:
        verdict, batches = yield from judged(last, pause.state.params)
        return verdict, pause._replace(batches=batches)

    step = method.train_step()
    share = counts.anomalous / max(counts.anomalous + counts.normal, 1)
    state = step.start(
        rng,
        method.init(rng, rows),
        learning_rate=settings.learning_rate,
        alpha=settings.alpha,
        beta=settings.beta,
        anomaly_weight=0.5 if settings.balanced else share,
    )
    one_pass = -(-counts.unlabelled // size)
    steps = one_pass if settings.epochs else int(np.clip(one_pass, *_STEPS_PER_EPOCH))
    verdict, batches = yield from judged(None, state.params)
    run = Run(step, state, batches, Schedule(settings.epochs or _EPOCHS, steps))
    state, history, verdict = yield from alternating(run, verdict, relabel)
    return state.params, history, fetched(verdict)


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

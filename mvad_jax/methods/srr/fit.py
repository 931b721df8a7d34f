"""Refine the rows, learn a representation from those kept, and refine again in it."""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, PyTree

from mvad_jax.methods.one_class import GaussianDensity, OneClass, ProjectionTask, fit_classifier
from mvad_jax.methods.one_class import fit as one_class
from mvad_jax.methods.one_class.model import OneClassMethod, OneClassParams
from mvad_jax.methods.one_class.preparation import prepare
from mvad_jax.methods.one_class.pretext import OwnTask, Pretext, represent, start_pretext
from mvad_jax.methods.refinement.consensus import Consensus, Round, refine
from mvad_jax.methods.refinement.reprieve import fit_with_reprieve
from mvad_jax.methods.srr.model import CutPasteTask, RotationTask
from mvad_jax.methods.template import Trained, TrainingData
from mvad_jax.numerics.sampling import key_from, new_key, new_seed
from mvad_jax.storable import OwnCode, is_ours, storable
from mvad_jax.training import (
    Calling,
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

TASKS: dict[str, Pretext] = {
    "goad": ProjectionTask(),
    "rotation": RotationTask(),
    "cutpaste": CutPasteTask(),
}
_STEPS = 500


@dataclasses.dataclass(frozen=True)
class Settings:
    """As `mvad_jax.SRR` describes them. `rule` holds those of the vote."""

    classifier: one_class.Classifier = GaussianDensity()
    representation: str | Pretext | None = "auto"
    anomaly_share: float | None = None
    rule: Consensus = Consensus()
    rounds: int = 3
    refine_members: bool = True
    reprieve: bool = True
    epochs: int | None = None
    batch_size: int = 32
    learning_rate: float = 2e-3
    knee: float | None = one_class.Settings.knee
    flag_step: float | None = one_class.Settings.flag_step


@storable
class Refinement(NamedTuple):
    """After each round so far, which rows were kept and the share of anomalies."""

    kept: np.ndarray
    anomaly_share: np.ndarray

    @property
    def trusted(self) -> np.ndarray:
        return self.kept[-1] if len(self.kept) else np.ones(self.kept.shape[1], bool)


class _Judges(NamedTuple):
    """The members that refine the rows: in a task's representation or, without one, as they are."""

    classifier: OneClass
    task: Pretext | None
    rule: Consensus
    rounds: int

    def refine(
        self, seed: Array, weights: PyTree, rows: Array, trusted: Array, share: float | None
    ) -> Round:
        task = self.task
        features = rows.reshape(len(rows), -1) if task is None else represent(task, weights, rows)
        options = {"rule": self.rule, "rounds": self.rounds, "anomaly_share": share}
        return refine(self.classifier, key_from(seed), features, trusted=trusted, **options)


def fit(rng: np.random.Generator, data: TrainingData, settings: Settings) -> Training[Trained]:
    """Drop the rows that an ensemble finds suspect, and fit the classifier on the rest."""
    rule = settings.rule
    if rule.votes > rule.members:
        raise ValueError(f"votes must be at most members ({rule.members}), not {rule.votes}")
    preparation, rows = prepare(rng, data.cells, settings.knee, settings.flag_step)
    classifier = one_class.sized(settings.classifier, len(rows))
    task = _pretext(settings.representation, images=rows.ndim > 2)
    on_device = rows if task is None else once(resident, rows)

    def refined(so_far: Refinement, weights: PyTree, rounds: int) -> Calling[Refinement]:
        trusted = so_far.trusted if settings.refine_members else np.ones(len(rows), bool)
        judges = _Judges(classifier, None if weights is None else task, rule, rounds)
        arrays = new_seed(rng), weights, on_device, trusted, settings.anomaly_share
        found = fetched((yield from called(_Judges.refine, judges, *arrays))[:2])
        return Refinement(*map(np.concatenate, zip(so_far, found, strict=True)))

    course = Refinement(np.empty((0, len(rows)), bool), np.empty(0, np.float32))
    features, learnt, history = rows.reshape(len(rows), -1), None, History()
    # Raw pixels are too poor a guide to drop images by, so their first epoch sees them all.
    if task is None or (rows.ndim == 2 and settings.refine_members):
        course = yield from refined(course, None, settings.rounds if settings.refine_members else 1)
    if task is not None:

        def batches(so_far: Refinement) -> ShuffledRows:
            return ShuffledRows(rng, on_device, settings.batch_size, mask=so_far.trusted)

        def choose_again(so_far: Refinement, pause: Pause) -> Calling[tuple[Refinement, Pause]]:
            so_far = yield from refined(so_far, pause.state.params, 1)
            return so_far, pause._replace(batches=batches(so_far))

        step, state = yield from start_pretext(rng, task, rows[0], settings.learning_rate)
        schedule = Schedule.plan(len(rows), settings.batch_size, settings.epochs, _STEPS)
        run = Run(step, state, batches(course), schedule, pauses=refinement_epochs(schedule.epochs))
        state, history, course = yield from alternating(run, course, choose_again)
        learnt, features = state.params, represent(task, state.params, on_device)

    if settings.reprieve and isinstance(classifier, GaussianDensity):
        fitted = fit_with_reprieve(classifier, new_key(rng), features, course.trusted)
    else:
        weights = course.trusted.astype(np.float32)
        fitted = fit_classifier(classifier, new_key(rng), features, weights)
    params = OneClassParams(preparation, fitted, learnt)
    return Trained(OneClassMethod(classifier, task), params, history, course)


def refinement_epochs(epochs: int) -> list[int]:
    """The epochs after which the rows are refined again: ever more rarely, and at the end.

    >>> refinement_epochs(60)
    [1, 2, 5, 10, 20, 50, 60]
    """
    marks = (first * 10**power for power in itertools.count() for first in (1, 2, 5))
    return [*itertools.takewhile(lambda epoch: epoch < epochs, marks), epochs]


def _pretext(wanted: str | Pretext | None, images: bool) -> Pretext | None:
    if wanted in ("auto", "learnt"):
        wanted = "rotation" if images else {"auto": None, "learnt": "goad"}[wanted]
    task = TASKS[wanted] if isinstance(wanted, str) else wanted
    if task is not None and not is_ours(type(task)):
        return OwnTask(OwnCode("representation", task))
    if task is not None and images == isinstance(task, ProjectionTask):
        kind, options = ("images", "'rotation', 'cutpaste'") if images else ("a table", "'goad'")
        given = repr(wanted) if isinstance(wanted, str) else "a GOAD"
        raise ValueError(f"for {kind}, representation must be {options} or None, not {given}")
    return task

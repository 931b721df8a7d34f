"""Fitting a one-class classifier to every row."""

import dataclasses
from collections.abc import Callable

import numpy as np

from mvad_jax.methods.one_class.gaussian import GaussianDensity
from mvad_jax.methods.one_class.goad import ProjectionTask
from mvad_jax.methods.one_class.interface import OneClass, fit_classifier
from mvad_jax.methods.one_class.model import OneClassMethod, OneClassParams
from mvad_jax.methods.one_class.preparation import TablePreparation, completed, prepare
from mvad_jax.methods.one_class.pretext import start_pretext
from mvad_jax.methods.template import Trained, TrainingData
from mvad_jax.numerics.blocks import compiled
from mvad_jax.numerics.sampling import new_key
from mvad_jax.training import Run, Training

Classifier = OneClass | Callable[[int], OneClass]
"""A classifier, or a function that gives one for about so many training rows."""


@dataclasses.dataclass(frozen=True)
class Settings:
    """As `mvad_jax.GDE` and, for the last three, `mvad_jax.GOAD` describe them."""

    classifier: Classifier = dataclasses.field(default_factory=GaussianDensity)
    knee: float | None = 8.0
    flag_step: float | None = 1.0
    epochs: int | None = None
    batch_size: int = ProjectionTask.batch_size
    learning_rate: float = ProjectionTask.learning_rate


def fit(rng: np.random.Generator, data: TrainingData, settings: Settings) -> Training[Trained]:
    """Take every row as normal. Only a `ProjectionTask` has a network to train."""
    preparation, rows = prepare(rng, data.cells, settings.knee, settings.flag_step)
    classifier, weights = sized(settings.classifier, len(rows)), np.ones(len(rows), np.float32)
    if not isinstance(classifier, ProjectionTask):
        params = fit_classifier(classifier, new_key(rng), rows, weights)
        return Trained(OneClassMethod(classifier), OneClassParams(preparation, params))

    def prepared(more: TrainingData) -> np.ndarray:
        assert isinstance(preparation, TablePreparation)
        tempered = np.asarray(preparation.tempering.apply(more.cells.values))
        return completed(preparation.relations, tempered, more.cells.observed)

    step, state = yield from start_pretext(rng, classifier, rows[0], settings.learning_rate)
    batches, schedule, _ = data.batches(rng, rows, settings, classifier.steps, prepared)
    state, history = yield Run(step, state, batches, schedule)
    params = compiled(ProjectionTask.centred, classifier, new_key(rng), state.params, rows, weights)
    return Trained(OneClassMethod(classifier), OneClassParams(preparation, params), history)


def sized(classifier: Classifier, rows: int) -> OneClass:
    """The classifier for about this many rows."""
    return classifier if isinstance(classifier, OneClass) else classifier(rows)

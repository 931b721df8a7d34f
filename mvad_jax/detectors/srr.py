"""Self-supervise, refine, repeat: a one-class classifier for contaminated training data."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.detectors.images import ImageDetector
from mvad_jax.detectors.one_class import (
    CLASSIFIER,
    GDE,
    GOAD,
    SHARE,
    OneClassDetector,
    pure_classifier,
)
from mvad_jax.detectors.settings import (
    COUNT,
    FLAG,
    NON_NEGATIVE,
    POSITIVE,
    UNSET,
    Rule,
    number,
    one_of,
    setting,
)
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.methods.one_class import OneClass, ProjectionTask, fit_classifier
from mvad_jax.methods.one_class.model import OneClassMethod, OneClassParams
from mvad_jax.methods.one_class.preparation import new_key, prepare
from mvad_jax.methods.one_class.pretext import Pretext, init_pretext, pretext_step, represent
from mvad_jax.methods.refinement.consensus import Consensus, Round, refine
from mvad_jax.methods.srr.fit import refinement_epochs
from mvad_jax.methods.srr.model import CutPasteTask, RotationTask
from mvad_jax.methods.template import Cells, Trained
from mvad_jax.storable import storable
from mvad_jax.training import History, Pause, Run, Schedule, ShuffledRows, Training

_TASKS: dict[str, Pretext] = {
    "goad": ProjectionTask(),
    "rotation": RotationTask(),
    "cutpaste": CutPasteTask(),
}
_REPRESENTATION = one_of("auto", *_TASKS) | Rule("a GOAD()", lambda v: isinstance(v, GOAD)) | UNSET
_ANOMALY_SHARE = number("a share from 0 to 0.5", lambda v: 0 <= v <= 0.5)
_STEPS = 500


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class SRR(ImageDetector):
    """Drops the training rows that an ensemble finds suspect, then fits on the rest.

    Args:
        classifier: The members and the final classifier: `GDE()` if unset, another one-class
            detector, or your own implementation of `methods.one_class.OneClass`.
        representation: What the classifier sees. None is the features themselves; "goad" or a
            `GOAD(...)` learns a representation of a table, and "rotation" or "cutpaste" one of
            images. "auto" is None for a table and "rotation" for images.
        anomaly_share: Each member flags twice this share. Unset, it is `contamination` if that is
            a number, and otherwise estimated by Otsu's method.
        members: The number of classifiers, each fitted on its own part of the rows.
        votes: The number of members whose flags drop a row.
        rounds: Rounds of refinement on the features themselves.
        least_flagged: The least share that a member flags when the anomaly share is estimated.
        centre_vote: Also drop the rows farthest from the mean of those kept.
        caution: Where features are many for the rows, drop only clear outliers. 0 turns this off.
        epochs: Passes over the rows in learning a representation. Unset, about 500 steps.
        batch_size: Rows in each of those steps.
        learning_rate: Adam's step size in those steps.
    """

    classifier: OneClassDetector | OneClass | None = setting(None, CLASSIFIER | UNSET)
    representation: str | GOAD | None = setting("auto", _REPRESENTATION)
    anomaly_share: float | None = setting(None, _ANOMALY_SHARE | UNSET)
    members: int = setting(Consensus.members, COUNT)
    votes: int = setting(Consensus.votes, COUNT)
    rounds: int = setting(3, COUNT)
    least_flagged: float = setting(Consensus.least_flagged, SHARE)
    centre_vote: bool = setting(Consensus.centre_vote, FLAG)
    caution: float = setting(Consensus.caution, NON_NEGATIVE)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(32, COUNT)
    learning_rate: float = setting(2e-3, POSITIVE)

    @property
    def kept_(self) -> np.ndarray:
        """Whether the final classifier was fitted on each row given to `fit`."""
        return self.kept_by_round_[-1]

    @property
    def kept_by_round_(self) -> np.ndarray:
        """The same after every round, as `(rounds, rows)`."""
        return for_all_rows(self._fitted, self._fitted.trained.details["kept"], False)

    @property
    def anomaly_share_(self) -> float:
        """The anomaly share in the last round, as given or as estimated."""
        return float(self._fitted.trained.details["anomaly_share"][-1])

    def _train(
        self, rng: np.random.Generator, cells: Cells, **known: np.ndarray
    ) -> Training[Trained]:
        if self.votes > self.members:
            raise ValueError(f"votes must be at most members ({self.members}), not {self.votes}")
        chosen = GDE() if self.classifier is None else self.classifier
        classifier = pure_classifier(chosen, len(cells.values))
        columns = chosen if isinstance(chosen, OneClassDetector) else GDE()
        preparation, rows = prepare(rng, cells, columns.knee, columns.flag_step)
        task = self._pretext(images=rows.ndim > 2)
        rule = Consensus(
            self.members, self.votes, self.least_flagged, self.centre_vote, self.caution
        )
        course: list[Round] = []

        def refine_in(features: Any, rounds: int) -> np.ndarray:
            trusted = course[-1].kept[-1] if course else np.ones(len(rows), bool)
            outcome = refine(
                classifier,
                new_key(rng),
                features,
                rule=rule,
                rounds=rounds,
                anomaly_share=self._given_share,
                trusted=trusted,
            )
            course.append(jax.device_get(outcome))
            return np.asarray(course[-1].kept[-1])

        features, learnt = rows.reshape(len(rows), -1), None
        history: History = {}
        # Raw pixels are too poor a guide to drop images by, so their first epoch sees them all.
        unguided = task is not None and rows.ndim > 2
        kept = np.ones(len(rows), bool) if unguided else refine_in(features, self.rounds)
        if task is not None:
            learnt, history = yield from self._alternate(rng, task, rows, kept, refine_in)
            features = represent(task, learnt, rows)

        kept, shares, _ = (np.concatenate(field) for field in zip(*course, strict=True))
        params = fit_classifier(classifier, new_key(rng), features, kept[-1].astype(np.float32))
        return Trained(
            OneClassMethod(classifier, task),
            OneClassParams(preparation, params, learnt),
            history,
            {"kept": kept, "anomaly_share": shares},
        )

    def _alternate(
        self,
        rng: np.random.Generator,
        task: Pretext,
        rows: np.ndarray,
        kept: np.ndarray,
        refine_in: Callable[[Any, int], np.ndarray],
    ) -> Training[tuple[PyTree, History]]:
        """Train on the kept rows, and now and then choose them afresh from all rows."""

        def choose_again(pause: Pause) -> Pause:
            kept = refine_in(represent(task, pause.state.params, rows), 1)
            return pause._replace(batches=ShuffledRows(rng, rows[kept], self.batch_size))

        step = pretext_step(task)
        first = init_pretext(task, new_key(rng), rows[0])
        schedule = Schedule.plan(len(rows), self.batch_size, self.epochs, _STEPS)
        state, history = yield Run(
            step,
            step.init(rng, first, learning_rate=self.learning_rate),
            ShuffledRows(rng, rows[kept], self.batch_size),
            schedule,
            between=choose_again,
            pauses=refinement_epochs(schedule.epochs),
        )
        return state.params, history

    def _pretext(self, images: bool) -> Pretext | None:
        wanted = self.representation
        if wanted == "auto":
            wanted = "rotation" if images else None
        if wanted is None:
            return None
        if isinstance(wanted, GOAD):
            wanted.check_settings()
        task = wanted.task() if isinstance(wanted, GOAD) else _TASKS[wanted]
        if images == isinstance(task, ProjectionTask):
            kind, options = (
                ("images", "'rotation', 'cutpaste'") if images else ("a table", "'goad'")
            )
            raise ValueError(
                f"for {kind}, representation must be {options} or None, not {wanted!r}"
            )
        return task

    @property
    def _given_share(self) -> float | None:
        share = self.contamination if self.anomaly_share is None else self.anomaly_share
        return None if isinstance(share, str) else float(share)


def for_all_rows(fitted: Fitted, values: np.ndarray, held_out: Any) -> np.ndarray:
    """Values along the last axis for every row given to `fit`, from those that were trained on."""
    held = for_scored_rows(fitted, values, held_out)
    return (
        held if fitted.sample is None else _spread(held, fitted.sample.rows, fitted.rows, held_out)
    )


def for_scored_rows(fitted: Fitted, values: np.ndarray, held_out: Any) -> np.ndarray:
    """The same for the rows of `fitted.scores`, which may be a sample."""
    places = slice(None) if fitted.trained_on is None else fitted.trained_on
    return _spread(values, places, len(fitted.scores), held_out)


def _spread(values: np.ndarray, places: Any, rows: int, others: Any) -> np.ndarray:
    spread = np.full((*values.shape[:-1], rows), others, values.dtype)
    spread[..., places] = values
    return spread

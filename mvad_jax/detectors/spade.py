"""Anomaly detection from a few labels that need not be typical of the rest."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.data.labels import read_labels, split_labels
from mvad_jax.detectors.images import ImageDetector
from mvad_jax.detectors.one_class import CLASSIFIER, GDE, SHARE, OneClassDetector, pure_classifier
from mvad_jax.detectors.settings import (
    COUNT,
    FLAG,
    NON_NEGATIVE,
    POSITIVE,
    UNSET,
    WIDTHS,
    Rule,
    one_of,
    setting,
)
from mvad_jax.detectors.srr import for_all_rows, for_scored_rows
from mvad_jax.fitting import thresholds
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.scorer import Context
from mvad_jax.fitting.task import Task
from mvad_jax.methods.one_class import OneClass
from mvad_jax.methods.one_class.preparation import new_key, prepare
from mvad_jax.methods.refinement.pseudo_labels import ANOMALY, LABELS, NORMAL, UNLABELLED, Groups
from mvad_jax.methods.spade.fit import GroupedBatches
from mvad_jax.methods.spade.model import MEMBER_VIEWS, SelfTraining, SpadeParams, Verdict
from mvad_jax.methods.template import Cells, Trained
from mvad_jax.numerics.blocks import in_blocks
from mvad_jax.storable import storable
from mvad_jax.training import History, Run, Schedule, ShuffledRows, Training

_LABEL_VALUE = Rule(
    "a label, or a list of labels",
    lambda v: (
        np.isscalar(v) or (isinstance(v, list | tuple) and all(map(np.isscalar, v)) and bool(v))
    ),
)
_MEMBER_SHRINKAGE = 0.05
_EPOCHS = 10
_STEPS_PER_EPOCH = (30, 200)
_LEAST_TRUSTED_SHARE = 0.25
_LEAST_ROWS_PER_MEMBER = 8
_GAP_REACH = 0.05


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class SPADE(ImageDetector):
    """Learns from labelled anomalies, labelled normal rows or both, and from the unlabelled rest.

    Args:
        anomaly_value: The label, or list of labels, that means an anomaly, such as "fraud".
            Other filled cells are then normal.
        classifier: The pseudo-labelling members, as in `SRR`. Unset, `GDE(shrinkage=0.05)`.
        members: The number of them.
        members_see: "inputs", the encoder's "code", or "both". Unset, both for a table and the
            code for images.
        refine_members: Fit members on the unlabelled rows last pseudo-labelled normal, not on all.
        most_pseudo_anomalies: The largest share of unlabelled rows to pseudo-label as anomalies.
        one_class_weight: The members' part in the score. At 0 it is the predictor's alone.
        hidden: The encoder's widths, ending with the code. For images, only the last counts.
        alpha: The weight of the loss on pseudo-labelled rows.
        beta: The weight of the reconstruction loss.
        balanced: Give the two labelled classes equal weight, however many rows each has.
        epochs: Passes over the unlabelled rows, each with new pseudo-labels. Unset, ten short ones.
        batch_size: Unlabelled rows in each step. Each labelled class adds a quarter as many.
        learning_rate: Adam's step size.
        knee: As in `GDE`; it applies in place of the classifier's own.
        flag_step: Likewise.
    """

    anomaly_value: Any = setting(None, _LABEL_VALUE | UNSET)
    classifier: OneClassDetector | OneClass | None = setting(None, CLASSIFIER | UNSET)
    members: int = setting(5, COUNT)
    members_see: str | None = setting(None, one_of(*MEMBER_VIEWS) | UNSET)
    refine_members: bool = setting(True, FLAG)
    most_pseudo_anomalies: float = setting(0.1, SHARE)
    one_class_weight: float = setting(0.5, SHARE)
    hidden: Sequence[int] = setting((64, 32), WIDTHS)
    alpha: float = setting(1.0, NON_NEGATIVE)
    beta: float = setting(1.0, NON_NEGATIVE)
    balanced: bool = setting(True, FLAG)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(128, COUNT)
    learning_rate: float = setting(2e-3, POSITIVE)
    knee: float | None = setting(2.0, POSITIVE | UNSET)
    flag_step: float | None = setting(0.3, POSITIVE | UNSET)

    def fit(self, X: Any, y: Any = None, *, labels: Any = None) -> Self:
        """`y` holds 1 for an anomaly, 0 for a normal row, and -1 or nothing for an unlabelled one.

        It may also name the column of `X` that holds the labels, which is then not a feature.
        `labels` is another name for it, as in `AutoDetector`.
        """
        if y is not None and labels is not None:
            raise ValueError("give the labels once, as y or as labels")
        return self._fit(self._task(X, labels if y is None else y))

    @property
    def pseudo_labels_(self) -> np.ndarray:
        """The members' last verdict on each unlabelled row: 1, 0, or -1 where they have none.

        Labelled rows keep their labels. Rows held out, or left out of a sample, have -1.
        """
        return for_all_rows(self._fitted, self._fitted.trained.details["pseudo_labels"], UNLABELLED)

    @property
    def cuts_(self) -> np.ndarray:
        """Each member's last lower and upper cut on its own score, as `(members, 2)`."""
        return self._fitted.trained.details["cuts"].copy()

    def _task(self, X: Any, labels: Any = None) -> Task:
        self.check_settings()
        anomaly_value = self.anomaly_value
        if isinstance(labels, str):
            (X, labels), anomaly_value = split_labels(X, labels, anomaly_value), None
        source = self._read(X)
        return Task(source, {"labels": read_labels(labels, len(source), anomaly_value)})

    def _train(
        self, rng: np.random.Generator, cells: Cells, **known: np.ndarray
    ) -> Training[Trained]:
        labels = known["labels"]
        places = Groups(*(np.flatnonzero(labels == label) for label in LABELS))
        alpha = self.alpha
        if not len(places.unlabelled):  # The members still need rows to share out.
            places, alpha = places._replace(unlabelled=places.normal), 0
        counts = Groups(*map(len, places))
        if not counts.unlabelled:
            raise ValueError("no normal or unlabelled row is left to train on after calibration")
        preparation, rows = prepare(rng, cells, self.knee, self.flag_step)
        rows = rows[np.concatenate(places)]
        method = self._method(rows.shape[1:], counts.unlabelled)
        network, verdict, history = yield from self._self_train(rng, method, rows, counts, alpha)

        usual = in_blocks(
            functools.partial(method.parts, (network, verdict.members)), rows[counts.anomalous :]
        )
        lower, centres, upper = np.quantile(usual, [0.25, 0.5, 0.75], axis=0)
        spreads = np.maximum((upper - lower) / 1.349, usual.std(0) / 10 + 1e-3)
        weights = [1 - self.one_class_weight, self.one_class_weight]
        scales = np.array([centres, spreads, weights], np.float32)

        pseudo_labels = labels.copy()
        pseudo_labels[places.unlabelled] = verdict.pseudo_labels
        details = {
            "labels": labels,
            "pseudo_labels": np.where(labels == UNLABELLED, pseudo_labels, labels),
            "cuts": verdict.cuts,
        }
        params = SpadeParams(preparation, network, verdict.members, *scales)
        return Trained(method, params, history, details)

    def _method(self, shape: tuple[int, ...], unlabelled: int) -> SelfTraining:
        chosen = GDE(shrinkage=_MEMBER_SHRINKAGE) if self.classifier is None else self.classifier
        return SelfTraining(
            tuple(map(int, self.hidden)),
            shape,
            pure_classifier(chosen, unlabelled),
            max(1, min(self.members, unlabelled // _LEAST_ROWS_PER_MEMBER)),
            self.members_see or ("both" if len(shape) == 1 else "code"),
        )

    def _self_train(
        self,
        rng: np.random.Generator,
        method: SelfTraining,
        rows: np.ndarray,
        counts: Groups,
        alpha: float,
    ) -> Training[tuple[PyTree, Verdict, History]]:
        """Alternate between the members' verdict and an epoch on the labels that it gives."""
        groups, on_device = Groups.split(rows, counts), jax.device_put(rows)
        anomalous, normal = [
            ShuffledRows(
                rng.spawn(1)[0], (group, np.full(count, label, np.int32)), -(-self.batch_size // 4)
            )
            if count
            else None
            for group, count, label in zip(groups[:2], counts, LABELS, strict=False)
        ]
        verdict: Any = None

        def relabelled(network: PyTree) -> GroupedBatches:
            nonlocal verdict
            weights = self._member_weights(verdict, counts.unlabelled)
            most = float(self.most_pseudo_anomalies)
            verdict = method.judge(new_key(rng), network, on_device, counts, weights, most)
            verdict = jax.device_get(verdict)
            rest = ShuffledRows(rng, (groups.unlabelled, verdict.pseudo_labels), self.batch_size)
            return GroupedBatches(Groups(anomalous, normal, rest))

        step = method.train_step()
        share = counts.anomalous / max(counts.anomalous + counts.normal, 1)
        state = step.init(
            rng,
            method.init(rng),
            learning_rate=self.learning_rate,
            alpha=alpha,
            beta=self.beta,
            anomaly_weight=0.5 if self.balanced else share,
        )
        state, history = yield Run(
            step,
            state,
            relabelled(state.params),
            self._schedule(counts.unlabelled),
            between=lambda pause: pause._replace(batches=relabelled(pause.state.params)),
        )
        return state.params, verdict, history

    def _member_weights(self, verdict: Verdict | None, rows: int) -> np.ndarray:
        if verdict is None or not self.refine_members:
            return np.ones(rows, np.float32)
        # Members fitted on ever fewer rows would narrow the normal class without end.
        labels = np.asarray(verdict.pseudo_labels)
        options = (labels == NORMAL, labels != ANOMALY, np.ones(rows, bool))
        return next(w for w in options if w.mean() >= _LEAST_TRUSTED_SHARE).astype(np.float32)

    def _schedule(self, rows: int) -> Schedule:
        one_pass = -(-rows // self.batch_size)
        if self.epochs is not None:
            return Schedule(self.epochs, one_pass)
        return Schedule(_EPOCHS, int(np.clip(one_pass, *_STEPS_PER_EPOCH)))

    def _calibration_candidates(self, rows: int, known: Context) -> np.ndarray:
        return np.flatnonzero(known["labels"] != ANOMALY)

    def _automatic_cut(self, fitted: Fitted) -> float:
        """The usual cut, or a lower one if it finds the labelled anomalies at a better price."""
        known = for_scored_rows(fitted, fitted.trained.details["labels"], UNLABELLED) == ANOMALY
        typical = fitted.typical_scores
        others = typical if fitted.sample else typical[~known]
        usual = thresholds.automatic_cut(others, fitted.rows - known.sum())
        return min(usual, _recall_cut(typical, fitted.scores[known])) if known.any() else usual


def _recall_cut(scores: np.ndarray, known_scores: np.ndarray) -> float:
    """The cut that maximises recall squared over the share flagged (Lee and Liu 2003).

    That is proportional to precision times recall, and needs no labelled normal rows.
    """
    ordered, hits = np.sort(scores), np.sort(known_scores)[::-1]
    flagged, most = (len(ordered) - np.searchsorted(ordered, hits)).clip(1), len(ordered) // 2
    merit = np.where(flagged <= most, np.arange(1, len(hits) + 1) ** 2 / flagged, 0)
    if not merit.any():
        return np.inf
    # Trained on, the known anomalies outscore others of their kind; so move down to a clear gap.
    count = flagged[merit.argmax()]
    nearby = ordered[::-1][count - 1 : count + 1 + int(_GAP_REACH * len(ordered))]
    return thresholds.share_cut(scores, (count + np.diff(nearby).argmin()) / len(scores))

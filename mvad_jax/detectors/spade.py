"""Anomaly detection from a few labels that need not be typical of the rest."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import flax.linen as nn
import numpy as np

from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.images import on_pooled_photographs
from mvad_jax.detectors.interface import WithCodes
from mvad_jax.detectors.one_class import CLASSIFIER, OneClassDetector, pure_classifier
from mvad_jax.detectors.settings import (
    COUNT,
    FLAG,
    MODULE,
    NON_NEGATIVE,
    PATH,
    POSITIVE,
    SHARE,
    UNSET,
    WIDTHS,
    FromPaper,
    Rule,
    one_of,
    setting,
)
from mvad_jax.fitting import thresholds
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.plan import Inputs, Plan
from mvad_jax.methods.one_class import OneClass
from mvad_jax.methods.refinement.pseudo_labels import ANOMALY, UNLABELLED
from mvad_jax.methods.spade import fit
from mvad_jax.methods.spade.model import MEMBER_VIEWS
from mvad_jax.storable import storable

_LABEL_VALUE = Rule(
    "a label, or a list of labels",
    lambda v: (
        np.isscalar(v) or (isinstance(v, list | tuple) and all(map(np.isscalar, v)) and bool(v))
    ),
)


@storable
class SPADE(FromPaper, WithCodes, Detector):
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
        veto: In this top share of the predictor's ranking no row is pseudo-labelled normal, and
            below it none is an anomaly. It needs labelled anomalies; 0 turns it off.
        one_class_weight: The members' part in the score. At 0 it is the predictor's alone.
        network: Your own Linen module, in place of the encoder's hidden layers. If it has
            a method `decode`, that replaces the decoder too.
        hidden: The encoder's widths, ending with the code. For images, only the last counts.
            "half" is two layers of half a table's width.
        alpha: The weight of the loss on pseudo-labelled rows.
        beta: The weight of the reconstruction loss.
        balanced: Give the two labelled classes equal weight, however many rows each has.
        epochs: Passes over the unlabelled rows, each with new pseudo-labels. Unset, ten short ones.
        batch_size: Unlabelled rows in each step. Each labelled class adds a quarter as many.
        learning_rate: Adam's step size.
        knee: As in `GDE`; it applies in place of the classifier's own.
        flag_step: Likewise.
        representation: "backbone" learns from what DINOv2 makes of photographs, not from pixels.
        backbone: For that, as in `PatchDetector`.
        patches: Likewise.
    """

    input_kinds: ClassVar[tuple[str, ...]] = ("table", "images")
    published_settings: ClassVar[Mapping[str, Any]] = {
        "hidden": "half",
        "members_see": "code",
        "refine_members": False,
        "most_pseudo_anomalies": 1,
        "veto": 0,
        "one_class_weight": 0,
        "balanced": False,
        "knee": None,
        "flag_step": None,
    }

    anomaly_value: Any = setting(None, _LABEL_VALUE | UNSET)
    classifier: OneClassDetector | OneClass | None = setting(None, CLASSIFIER | UNSET)
    members: int = setting(fit.Settings.members, COUNT)
    members_see: str | None = setting(None, one_of(*MEMBER_VIEWS) | UNSET)
    refine_members: bool = setting(fit.Settings.refine_members, FLAG)
    most_pseudo_anomalies: float = setting(fit.Settings.most_pseudo_anomalies, SHARE)
    veto: float = setting(fit.Settings.veto, SHARE)
    one_class_weight: float = setting(fit.Settings.one_class_weight, SHARE)
    network: nn.Module | None = setting(None, MODULE | UNSET)
    hidden: Sequence[int] | str = setting(fit.Settings.hidden, WIDTHS | one_of("half"))
    alpha: float = setting(fit.Settings.alpha, NON_NEGATIVE)
    beta: float = setting(fit.Settings.beta, NON_NEGATIVE)
    balanced: bool = setting(fit.Settings.balanced, FLAG)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(fit.Settings.batch_size, COUNT)
    learning_rate: float = setting(fit.Settings.learning_rate, POSITIVE)
    knee: float | None = setting(fit.Settings.knee, POSITIVE | UNSET)
    flag_step: float | None = setting(fit.Settings.flag_step, POSITIVE | UNSET)
    representation: str | None = setting(None, one_of("backbone") | UNSET)
    backbone: str | os.PathLike[str] | None = setting(None, PATH | UNSET)
    patches: int | None = setting(None, COUNT | UNSET)

    @property
    def photographs(self) -> str:
        return "always" if self.representation == "backbone" else "never"

    def fit(self, X: Any, y: Any = None, *, labels: Any = None) -> Self:
        """`y` holds 1 for an anomaly, 0 for a normal row, and -1 or nothing for an unlabelled one.

        It may also name the column of `X` that holds the labels, which is then not a feature.
        `labels` is another name for it, as in `AutoDetector`.
        """
        if y is not None and labels is not None:
            raise ValueError("give the labels once, as y or as labels")
        return self._fit(X, labels if y is None else y)

    def plan(self, inputs: Inputs) -> Plan:
        if inputs.kind == "photographs":
            return on_pooled_photographs(self.plan(Inputs()), self)
        chosen = (
            fit.Settings.classifier if self.classifier is None else pure_classifier(self.classifier)
        )
        settings = self.settings_as(fit.Settings, classifier=chosen)
        return Plan(fit.fit, settings, _threshold, epochs_need_memory=self.epochs is not None)

    @property
    def pseudo_labels_(self) -> np.ndarray:
        """The last verdict on each unlabelled row: 1, 0, or -1 where there is none.

        Labelled rows keep their labels. Rows held out, or left out of a sample, have -1.
        """
        return self.fitted_.for_all_rows(self.fitted_.trained.details.pseudo_labels, UNLABELLED)

    @property
    def cuts_(self) -> np.ndarray:
        """Each member's last lower and upper threshold on its own score, as `(members, 2)`."""
        return self.fitted_.trained.details.cuts.copy()


def _threshold(fitted: Fitted) -> float:
    """The usual threshold, or a lower one if it finds the labelled anomalies at a better price."""
    known = fitted.for_scored_rows(fitted.trained.details.labels, UNLABELLED) == ANOMALY
    typical = fitted.typical_scores
    others = typical if fitted.sample else typical[~known]
    usual = thresholds.automatic_cut(others, fitted.rows - known.sum())
    return (
        min(usual, thresholds.recall_cut(typical, fitted.scores[known])) if known.any() else usual
    )

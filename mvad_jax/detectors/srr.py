"""Self-supervise, refine, repeat: a one-class classifier for contaminated training data."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.images import on_pooled_photographs
from mvad_jax.detectors.interface import WithCodes
from mvad_jax.detectors.one_class import CLASSIFIER, GDE, GOAD, OneClassDetector, pure_classifier
from mvad_jax.detectors.settings import (
    COUNT,
    FLAG,
    MINORITY,
    NON_NEGATIVE,
    PATH,
    POSITIVE,
    SHARE,
    UNSET,
    FromPaper,
    Rule,
    one_of,
    setting,
)
from mvad_jax.fitting.plan import Inputs, Plan
from mvad_jax.methods.one_class import OneClass
from mvad_jax.methods.one_class.pretext import Pretext
from mvad_jax.methods.refinement.consensus import Consensus
from mvad_jax.methods.srr import fit
from mvad_jax.storable import storable

_REPRESENTATION = (
    one_of("auto", "learnt", "backbone", *fit.TASKS)
    | Rule("a GOAD()", lambda v: isinstance(v, GOAD))
    | Rule(
        "a task with the methods init, loss and features",
        lambda v: isinstance(v, Pretext) and not isinstance(v, type),
    )
    | UNSET
)


@storable
class SRR(FromPaper, WithCodes, Detector):
    """Drops the training rows that an ensemble finds suspect, then fits on the rest.

    Args:
        classifier: The members and the final classifier: `GDE()` if unset, another one-class
            detector, or your own implementation of `methods.one_class.OneClass`.
        representation: What the classifier sees. None is the features themselves; "goad" or a
            `GOAD(...)` learns a representation of a table, and "rotation" or "cutpaste" one of
            images. "auto" is None for a table and "rotation" for images; "learnt" is the same,
            but "goad" for a table.
            "backbone" is what DINOv2 makes of photographs, with nothing to train.
            It may also be your own `mvad_jax.extending.Pretext`.
        anomaly_share: Each member flags twice this share. Unset, it is `contamination` if that is
            a number, and otherwise estimated by Otsu's method.
        members: The number of classifiers, each fitted on its own part of the rows.
        votes: The number of members whose flags drop a row.
        rounds: Rounds of refinement on the features themselves, each from the last one's rows.
        refine_members: Fit members on parts of the rows kept so far. False fits them on parts of
            all rows, and then `rounds` has no use.
        least_flagged: The least share that a member flags when the anomaly share is estimated.
            Unset, 0.22 for a table and 0 for images.
        centre_vote: Also drop the rows farthest from the mean of those kept. Unset, for tables.
        caution: Where features are many for the rows, drop only clear outliers. 0 turns this off.
        reprieve: Widen a final `GDE` where over a tenth of the rows are far from it mainly for
            having been dropped, as a rare but normal kind of row would be.
        epochs: Passes over the rows in learning a representation. Unset, about 500 steps.
        batch_size: Rows in each of those steps.
        learning_rate: Adam's step size in those steps.
        backbone: For the representation "backbone", as in `PatchDetector`.
        patches: Likewise.
    """

    input_kinds: ClassVar[tuple[str, ...]] = ("table", "images")
    published_settings: ClassVar[Mapping[str, Any]] = {
        "classifier": GDE(knee=None, flag_step=None),
        "representation": "learnt",
        "votes": 1,
        "refine_members": False,
        "least_flagged": 0,
        "centre_vote": False,
        "caution": 0,
        "reprieve": False,
    }

    classifier: OneClassDetector | OneClass | None = setting(None, CLASSIFIER | UNSET)
    representation: str | GOAD | Pretext | None = setting(
        fit.Settings.representation, _REPRESENTATION
    )
    anomaly_share: float | None = setting(None, MINORITY | UNSET)
    members: int = setting(Consensus.members, COUNT)
    votes: int = setting(Consensus.votes, COUNT)
    rounds: int = setting(fit.Settings.rounds, COUNT)
    refine_members: bool = setting(fit.Settings.refine_members, FLAG)
    least_flagged: float | None = setting(None, SHARE | UNSET)
    centre_vote: bool | None = setting(None, FLAG | UNSET)
    caution: float = setting(Consensus.caution, NON_NEGATIVE)
    reprieve: bool = setting(fit.Settings.reprieve, FLAG)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(fit.Settings.batch_size, COUNT)
    learning_rate: float = setting(fit.Settings.learning_rate, POSITIVE)
    backbone: str | os.PathLike[str] | None = setting(None, PATH | UNSET)
    patches: int | None = setting(None, COUNT | UNSET)

    @property
    def photographs(self) -> str:
        return "always" if self.representation == "backbone" else "never"

    def plan(self, inputs: Inputs) -> Plan:
        if inputs.kind == "photographs":
            return on_pooled_photographs(self.copy(representation=None).plan(Inputs()), self)
        chosen, wanted = GDE() if self.classifier is None else self.classifier, self.representation
        columns = chosen if isinstance(chosen, OneClassDetector) else GDE()
        share = self.contamination if self.anomaly_share is None else self.anomaly_share
        settings = self.settings_as(
            fit.Settings,
            classifier=pure_classifier(chosen),
            representation=wanted.task() if isinstance(wanted, GOAD) else wanted,
            anomaly_share=None if isinstance(share, str) else float(share),
            rule=self._rule(inputs.kind),
            knee=columns.knee,
            flag_step=columns.flag_step,
        )
        return Plan(fit.fit, settings, epochs_need_memory=self.epochs is not None)

    def _rule(self, kind: str) -> Consensus:
        # A network fails on whatever it was not shown, so a normal image once dropped stays odd.
        usual = Consensus() if kind == "table" else Consensus.published()
        unset = (name for name in ("least_flagged", "centre_vote") if getattr(self, name) is None)
        return self.settings_as(Consensus, **{name: getattr(usual, name) for name in unset})

    @property
    def kept_(self) -> np.ndarray:
        """Whether the final classifier was fitted on each row given to `fit`."""
        return self.kept_by_round_[-1]

    @property
    def kept_by_round_(self) -> np.ndarray:
        """The same after every round, as `(rounds, rows)`."""
        return self.fitted_.for_all_rows(self.fitted_.trained.details.kept, False)

    @property
    def anomaly_share_(self) -> float:
        """The anomaly share in the last round, as given or as estimated."""
        return float(self.fitted_.trained.details.anomaly_share[-1])

"""The detector to use when there is no reason to pick another."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import mvad_jax
from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.interface import once_per_fit
from mvad_jax.detectors.settings import COLUMN_GROUPS, COUNT, PATH, POSITIVE, UNSET, setting
from mvad_jax.detectors.tables import Ensemble, pace_of
from mvad_jax.fitting.fitted import Choice
from mvad_jax.fitting.plan import Inputs, Plan
from mvad_jax.storable import storable

_FEW_LABELS = 200


@storable
class AutoDetector(Detector):
    """Picks a method by what it is given: a table, views, images, labels or conditions.

    `choice_` says what it picked, and `chosen_` is that detector. What only that one offers, such
    as `diagnose` or `residual_map`, can be called here too.

    Args:
        views: The columns of one table that make up each view, as `{name: [columns]}`.
        epochs: Passes over the rows, for the networks of whichever method is picked.
        batch_size: Rows in each of their steps.
        learning_rate: Their step size. Unset, each of these three is the method's own.
        backbone: For photographs, as in `PatchDetector`.
        patches: Likewise.
    """

    input_kinds: ClassVar[tuple[str, ...]] = ("table", "views", "images")

    views: Mapping[Any, Sequence[Any]] | None = setting(None, COLUMN_GROUPS | UNSET)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int | None = setting(None, COUNT | UNSET)
    learning_rate: float | None = setting(None, POSITIVE | UNSET)
    backbone: str | os.PathLike[str] | None = setting(None, PATH | UNSET)
    patches: int | None = setting(None, COUNT | UNSET)

    @property
    def photographs(self) -> str:
        return "if large"

    def fit(self, X: Any, y: Any = None, *, labels: Any = None, condition: Any = None) -> Self:
        """Learn what is normal. `y` is ignored.

        `labels` holds 1 for a known anomaly, 0 for a known normal row, and -1 or nothing for the
        rest; or it names the column that does. Up to 200 labels are taken as `feedback`, and more
        train SPADE. `condition` is each row's known class.
        """
        return self._fit(X, labels, condition)

    def plan(self, inputs: Inputs) -> Plan:
        as_verdicts = _labels_are_verdicts(inputs)
        inputs = inputs._replace(labelled=bool(inputs.labelled) and not as_verdicts)
        kind, reason = _best_kind(inputs, clean=self.contamination == 0)
        reason += ", with the labels as feedback" * as_verdicts
        pace = {} if inputs.kind == "photographs" else pace_of(kind()) | pace_of(self)
        chosen = self.settings_as(kind, devices=None, **pace)
        return chosen.plan(inputs)._replace(
            choice=Choice(chosen, reason), labels_are_verdicts=as_verdicts
        )

    @property
    def choice_(self) -> str:
        """What was picked, and why."""
        return self._choice().reason

    @once_per_fit
    def chosen_(self) -> Detector:
        """The fitted detector that does the work."""
        chosen = self._choice().detector.copy(devices=self.devices)
        return chosen.attach(dataclasses.replace(self.fitted_, choice=None))

    def _choice(self) -> Choice:
        assert self.fitted_.choice is not None
        return self.fitted_.choice

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in dir(type(self)):
            return object.__getattribute__(self, name)  # Raises the original error again.
        if name not in dir(self.chosen_):
            raise AttributeError(f"this AutoDetector has no {name!r}: it picked {self.choice_}")
        return getattr(self.chosen_, name)


def _labels_are_verdicts(inputs: Inputs) -> bool:
    """A few labels are too few to train on. SPADE also takes neither views nor a condition."""
    if not inputs.labelled or inputs.kind == "photographs":
        return False
    return inputs.labelled <= _FEW_LABELS or inputs.kind == "views" or inputs.conditioned


def _best_kind(inputs: Inputs, clean: bool) -> tuple[type[Detector], str]:
    kind, labelled, conditioned = inputs
    views = kind == "views"
    if views + labelled + conditioned > 1:
        raise ValueError("no one method takes both views and a condition; give one")
    if kind == "photographs":
        which = "good parts" if clean else "parts that may have flaws"
        return mvad_jax.PatchDetector, f"PatchDetector, for photographs of {which}"
    if labelled:
        return mvad_jax.SPADE, "SPADE, because many rows are labelled"
    if conditioned:
        return mvad_jax.DCVAE, "DCVAE, because each row has a condition"
    if views and clean:
        return mvad_jax.MultiVAE, "MultiVAE, for several views of clean rows"
    if views:
        return mvad_jax.CGAE, "CGAE, for several views that may hold anomalies"
    if kind == "images":
        return mvad_jax.RDA, "RDA, for images"
    if clean:
        return Ensemble, "Cellwise, DERM and nearest neighbours, for a table of clean rows"
    return Ensemble, "Cellwise, DERM and distances, for a table that may hold anomalies"

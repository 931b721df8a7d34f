"""What a fit leaves behind. These records are the contents of a model file."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mvad_jax.data.checks.profile import Profile
from mvad_jax.data.encoders.conditions import Conditions
from mvad_jax.data.encoders.encoder import Encoder, Features
from mvad_jax.fitting.descriptors import Feedback, OwnRows, described
from mvad_jax.fitting.scorer import Scorer
from mvad_jax.fitting.thresholds import independent_rows
from mvad_jax.methods.template import Trained
from mvad_jax.storable import storable

FIXED = "fixed"
"""Stands as a rule's `contamination` when the threshold was given as a score."""


@storable
@dataclasses.dataclass(frozen=True)
class Sample:
    """The rows that a fit held, of an input too large to hold."""

    total: int
    rows: np.ndarray
    typical_scores: np.ndarray
    """Of rows drawn apart from those, because a method may favour the rows that it trained on."""


@storable
class ThresholdRule(NamedTuple):
    """How a threshold was set, in the terms of the settings with these names."""

    contamination: float | str
    false_alarm_rate: float


@storable
class Choice(NamedTuple):
    """The unfitted detector that another one picked to do its work, and why."""

    detector: Any
    reason: str


@storable
@dataclasses.dataclass(frozen=True)
class Fitted:
    """A method's result with all that fitting adds to it."""

    encoder: Encoder
    trained: Trained
    example_shapes: list[tuple[int, ...]]
    range_weight: float
    scores: np.ndarray
    """Of every row given to `fit`, or of every row in its `sample`, held out or not."""
    trained_on: np.ndarray | None
    """The rows that were not held out, if any were."""
    calibration: np.ndarray | None
    """The scores of clean rows that training did not see."""
    threshold: float
    rule: ThresholdRule
    conditions: Conditions | None = None
    choice: Choice | None = None
    sample: Sample | None = None
    all_scores: np.ndarray | None = None
    """Of every row that the `sample` stands for. A model file goes without them."""
    source: Any = None
    """The training rows, if the plan keeps them. A model file goes without them too."""
    profile: Profile | None = None
    """What later batches are compared with. Format 1 has none."""
    own_rows: OwnRows | None = None
    """They let feedback score the training rows again. Neither a file nor a pickle has them."""
    feedback: Feedback | None = None

    @property
    def rows(self) -> int:
        """How many rows `fit` was given."""
        return len(self.scores) if self.sample is None else self.sample.total

    @property
    def typical_scores(self) -> np.ndarray:
        """The scores of all rows given to `fit`, or of an even sample of them."""
        return self.scores if self.sample is None else self.sample.typical_scores

    @property
    def given_scores(self) -> np.ndarray:
        """The score of every row given to `fit`."""
        scores = self.scores if self.sample is None else self.all_scores
        if scores is None or (self.feedback and self.feedback.outdates_scores):
            raise AttributeError(
                f"the scores of the {self.rows:,} training rows were not kept, or verdicts have "
                "changed them since; call decision_function or predict on them"
            )
        return scores

    def for_scored_rows(self, values: np.ndarray, others: Any) -> np.ndarray:
        """Along the last axis, values for the rows of `scores` from those that were trained on."""
        return _spread(values, self.trained_on, len(self.scores), others)

    def for_all_rows(self, values: np.ndarray, others: Any) -> np.ndarray:
        """The same for every row given to `fit`."""
        held = self.for_scored_rows(values, others)
        return _spread(held, self.sample and self.sample.rows, self.rows, others)

    @functools.cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.trained.method, jax.device_put(self.trained.params), self.range_weight)

    @property
    def example(self) -> Features:
        """One encoded row. Several views come as a tuple, and there are never fewer than two."""
        rows = tuple(np.zeros((1, *shape), np.float32) for shape in self.example_shapes)
        return rows if len(rows) > 1 else rows[0]

    @functools.cached_property
    def known_profile(self) -> Profile:
        """The `profile`, or as much of one as the encoder and the scores give."""
        rows = len(self.scores if self.trained_on is None else self.trained_on)
        return self.profile or Profile.of_encoder(self.encoder, self.scores, rows)

    @functools.cached_property
    def promised_rate(self) -> float | None:
        """The false-alarm rate that the calibration rows can vouch for, if they set the cut."""
        if self.rule.contamination != 0 or (clean := self.calibration) is None:
            return None
        rows = independent_rows(clean) if self.known_profile.is_series else len(clean)
        return max(self.rule.false_alarm_rate, 1 / (rows + 1))

    @functools.cached_property
    def usual_flags(self) -> tuple[float, int]:
        """The share of rows like the training rows that are flagged, and how many rows tell."""
        flagged, rows = np.sum(self.reference > self.threshold), len(self.reference)
        return max(float(flagged / rows), self.promised_rate or 0), rows

    @functools.cached_property
    def reference(self) -> np.ndarray:
        """The sorted scores among which p-values rank."""
        return np.sort(self.typical_scores if self.calibration is None else self.calibration)

    @functools.cached_property
    def known_feedback(self) -> Feedback | None:
        """The `feedback`, or one that is ready for the first verdicts. Format 1 has neither."""
        if self.feedback or not self.own_rows:
            return self.feedback
        return Feedback.fit(self.encoder, self.own_rows.rows, self.typical_scores)

    @property
    def has_verdicts(self) -> bool:
        return self.feedback is not None and self.feedback.adjustment is not None

    def with_verdicts(self, features: Features, scores: Any) -> Any:
        """The method's `scores` of these rows, as any verdicts move them. It can be traced."""
        if self.feedback is None or not self.has_verdicts:
            return scores
        if isinstance(scores, np.ndarray):
            return self.feedback.scores(described(self.scorer, features), scores)
        with jax.default_matmul_precision("highest"):
            rows = described(self.scorer, jax.tree.map(jnp.asarray, features))
            return self.feedback.moved(rows, scores)

    def without_own_rows(self) -> "Fitted":
        """With only their quantiles and correlations."""
        return dataclasses.replace(self, own_rows=None, feedback=self.known_feedback)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.without_own_rows())

    def __deepcopy__(self, memo: Any) -> "Fitted":
        return self  # It never changes.


def _spread(values: np.ndarray, places: Any, rows: int, others: Any) -> np.ndarray:
    spread = np.full((*values.shape[:-1], rows), others, values.dtype)
    spread[..., slice(None) if places is None else places] = values
    return spread

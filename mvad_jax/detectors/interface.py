"""What can be asked of a fitted detector."""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
from jaxtyping import Array, PyTree

from mvad_jax.data.encoders.conditions import Conditions
from mvad_jax.data.encoders.encoder import Encoder, Features
from mvad_jax.data.encoders.images import ImageEncoder
from mvad_jax.data.encoders.photographs import PhotoEncoder
from mvad_jax.data.labels import read_verdicts
from mvad_jax.data.rows import Rows, open_rows
from mvad_jax.detectors.settings import COUNT, NON_NEGATIVE, one_of
from mvad_jax.fitting import thresholds
from mvad_jax.fitting.checking import Checked, check, findings_frame
from mvad_jax.fitting.devices import Devices, scoring_devices
from mvad_jax.fitting.events import PAUSE, Events
from mvad_jax.fitting.explanation import explanation
from mvad_jax.fitting.feedback import review_queue, with_feedback
from mvad_jax.fitting.fit import score_rows
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.numerics.blocks import join_rows
from mvad_jax.training import History

if TYPE_CHECKING:
    import pandas as pd


class NotFittedError(ValueError, AttributeError):
    """A detector was used before `fit`. Once scikit-learn is imported, it is its error too."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _not_fitted, self.args


def _not_fitted(message: str) -> NotFittedError:
    theirs = sys.modules.get("sklearn.exceptions")
    return (NotFittedError if theirs is None else _also(theirs.NotFittedError))(message)


@functools.cache
def _also(theirs: type) -> type:
    return type("NotFittedError", (NotFittedError, theirs), {})


class FittedInterface:
    """Scores, flags, p-values, reasons and exports, from the state that a fit leaves.

    A detector that was fitted with conditions takes `condition=` wherever it takes rows.
    """

    devices: Devices
    _state: Fitted | None = None

    @property
    def fitted_(self) -> Fitted:
        """All that the fit left, such as the `rule` by which the threshold was set."""
        if self._state is None:
            raise _not_fitted(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._state

    def attach(self, fitted: Fitted) -> Self:
        """Take on the result of a fit."""
        self._state = fitted
        return self

    @property
    def decision_scores_(self) -> np.ndarray:
        """The scores of the rows given to `fit`."""
        return self.fitted_.given_scores.copy()

    @property
    def threshold_(self) -> float:
        """The score above which a row is flagged."""
        return self.fitted_.threshold

    @property
    def promised_rate_(self) -> float | None:
        """The false-alarm rate that can be promised, or None if the threshold was set otherwise.

        It is above `false_alarm_rate` if the clean rows are too few, or too alike, to vouch for it.
        """
        return self.fitted_.promised_rate

    @property
    def labels_(self) -> np.ndarray:
        """1 for each flagged row given to `fit`, and 0 for the others."""
        return (self.fitted_.given_scores > self.threshold_).astype(int)

    @property
    def training_rows_(self) -> int:
        """How many rows `fit` was given."""
        return self.fitted_.rows

    @property
    def sampled_rows_(self) -> np.ndarray | None:
        """The rows that stood for an input too large to hold, or None if it was held whole."""
        return None if (sample := self.fitted_.sample) is None else sample.rows.copy()

    @property
    def history_(self) -> History:
        """The loss and other diagnostics, with one entry for each epoch."""
        return self.fitted_.trained.history

    @property
    def params_(self) -> PyTree:
        """The trained parameters."""
        return self.fitted_.scorer.params

    @property
    def encoder_(self) -> Encoder:
        """The fitted encoder."""
        return self.fitted_.encoder

    @property
    def left_out_(self) -> dict[Any, str]:
        """The columns that are not used, each with the reason."""
        return dict(self.encoder_.left_out)

    @property
    def n_features_in_(self) -> int:
        """How many columns `fit` was given, used or not; or how many numbers an image has."""
        shapes = self.fitted_.example_shapes
        return len(self.encoder_.given) or math.prod(shapes[0])

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of those columns, if they all had one."""
        names = self.encoder_.given
        if not names or not all(isinstance(name, str) for name in names):
            raise AttributeError(f"this {type(self).__name__} was fitted without column names")
        return np.array(names, object)

    def encode(self, X: Any) -> Features:
        """The float32 features that `score_fn` takes. NaN marks a missing cell."""
        return join_rows(list(self.open(X).map(lambda _, block: self.encoder_.encode(block))))

    def open(self, X: Any) -> Rows:
        """`X` checked and typed as for scoring. Its `source` can stand in for `X` after that."""
        return open_rows(X, self.encoder_.read, self.encoder_.file_shape)

    def decision_function(self, X: Any, *, condition: Any = None) -> np.ndarray:
        """Each row's score."""
        rows, devices = self.open(X), scoring_devices(self.devices)
        return score_rows(self.fitted_, rows, self._coded(condition, len(rows)), devices)

    def predict(self, X: Any, *, condition: Any = None) -> np.ndarray:
        """1 for each anomalous row, and 0 for the others."""
        return (self.decision_function(X, condition=condition) > self.threshold_).astype(int)

    def predict_proba(self, X: Any, method: str = "linear", *, condition: Any = None) -> np.ndarray:
        """PyOD's two columns, for normal and for anomalous. They are not calibrated; p-values are.

        "linear" maps the training scores' range to between 0 and 1. "unify" is the error function
        of the score, standardised by the training scores.
        """
        one_of("linear", "unify").check("method", method)
        scores = self.decision_function(X, condition=condition)
        usual = self.fitted_.typical_scores
        if method == "linear":
            odd = (scores - usual.min()) / (np.ptp(usual) or 1)
        else:
            from scipy.special import erf

            odd = erf((scores - usual.mean()) / ((usual.std() or 1) * math.sqrt(2)))
        return np.column_stack([1 - odd.clip(0, 1), odd.clip(0, 1)])

    def p_values(self, X: Any, *, condition: Any = None) -> np.ndarray:
        """Each score's rank among the held-out rows or, with none, among the training rows."""
        return self.p_values_of(self.decision_function(X, condition=condition))

    def p_values_of(self, scores: np.ndarray) -> np.ndarray:
        """The p-values of scores already at hand."""
        return thresholds.p_values(self.fitted_.reference, np.asarray(scores))

    def explain(self, X: Any, top: int = 3, *, condition: Any = None) -> "pd.DataFrame":
        """The `top` reasons for each row's score: row, column, observed, expected and share.

        `row` counts from 0 within `X`. Over all columns, a row's shares sum to one. For views,
        `view` follows `row`, and `expected` is what the row's other views predict. After
        `feedback`, `like_confirmed` marks the rows that stand out for resembling confirmed ones.
        """
        COUNT.check("top", top)
        rows = self.open(X)
        return explanation(self.fitted_, rows, self._coded(condition, len(rows)), top)

    def check(self, X: Any, *, scores: Any = None, condition: Any = None) -> "pd.DataFrame":
        """How a batch differs from the training rows: a line for each finding, and none if sound.

        A line has the `kind` of change, its `column` (None if it is about whole rows), the
        `finding` in words, the `share` of the rows that it concerns, and the `flags` that it
        explains if those are most of them. Given `decision_function(X)` as `scores`, it does not
        score the rows again.
        """
        return findings_frame(self.fitted_, self.checked(X, scores=scores, condition=condition))

    def checked(self, X: Any, *, scores: Any = None, condition: Any = None) -> Checked:
        """The `scores` and the `findings` of `check` as records, from one pass over the rows."""
        rows, devices = self.open(X), scoring_devices(self.devices)
        if scores is not None and (scores := np.asarray(scores, float)).shape != (len(rows),):
            raise ValueError(f"expected a score for each of {len(rows):,} rows, not {scores.shape}")
        return check(self.fitted_, rows, self._coded(condition, len(rows)), devices, scores)

    def events(self, X: Any, pause: int = PAUSE, *, condition: Any = None) -> "pd.DataFrame":
        """A line for each run of flagged rows, which `pause` unflagged rows do not yet end.

        It has the `first` and `last` row, the count of flagged `rows`, and the `peak` and `score`.
        """
        import pandas as pd

        NON_NEGATIVE.check("pause", pause)
        scores = self.decision_function(X, condition=condition)
        return pd.DataFrame(Events.among(scores, self.threshold_, pause)._asdict())

    def review_queue(self, X: Any, count: int = 20, *, condition: Any = None) -> np.ndarray:
        """The positions in `X` of the `count` rows most worth a look, leaving out reviewed ones.

        They are likely anomalies of different causes, and some whose verdicts would teach most.
        """
        COUNT.check("count", count)
        rows = self.open(X)
        return review_queue(self.fitted_, rows, self._coded(condition, len(rows)), count)

    def feedback(self, rows: Any, verdicts: Any, *, condition: Any = None) -> Self:
        """Learn from a verdict on each of the `rows`: 1 for an anomaly, 0 for a normal row.

        Rows like them move with them, and nothing is trained again. Rounds add up, and a later
        verdict on a row replaces an earlier one. -1 or an empty cell means not reviewed.
        """
        opened = self.open(rows)
        known = read_verdicts(verdicts, len(opened)), self._coded(condition, len(opened))
        return self.attach(with_feedback(self.fitted_, opened, *known))

    def residual_map(self, X: Any, *, condition: Any = None) -> np.ndarray:
        """Each pixel's share of the blame for its image's score, as `(images, height, width)`.

        A photograph's map covers all of it, at the size at which the backbone sees it.
        """
        if isinstance(encoder := self.encoder_, PhotoEncoder):
            rows, why = self.open(X), self.fitted_.scorer.attribution
            self._coded(condition, len(rows))
            maps = rows.map(lambda _, photos: encoder.maps(why(encoder.encode(photos)).blame))
            return join_rows([*maps])
        if not isinstance(encoder, ImageEncoder):
            raise ValueError("a residual map is for images; for a table, call explain")
        return self.fitted_.scorer.attribution(*self._encoded(X, condition)).blame.sum(-1)

    def score_fn(self) -> Callable[..., Array]:
        """The score as a pure JAX function of `encode(X)`, or of one row of it."""
        fitted, row_rank = self.fitted_, len(self.fitted_.example_shapes[0])
        scorer = fitted.scorer

        def score(features: Features, condition: Any = None) -> Array:
            if jax.tree.leaves(features)[0].ndim > row_rank:
                return fitted.with_verdicts(features, scorer(features, condition))
            return score(*jax.tree.map(lambda leaf: leaf[None], (features, condition)))[0]

        return score

    def export(
        self, platforms: Sequence[str] = ("cpu", "cuda", "tpu"), *, condition: Any = None
    ) -> jax.export.Exported:
        """`score_fn`, with its weights and any feedback, as StableHLO, for a batch of any size.

        `export().serialize()` runs wherever JAX does, without this package. To export a scorer that
        takes a `condition`, give one value of it here.
        """
        fitted, platforms = self.fitted_, [platforms] if isinstance(platforms, str) else platforms
        example = fitted.example, self._coded(condition, 1)
        return fitted.scorer.exported(*example, platforms, fitted.with_verdicts)

    def _encoded(self, X: Any, condition: Any) -> tuple[Features, np.ndarray | None]:
        features = self.encode(X)
        return features, self._coded(condition, len(features))

    def _in_units(self, features: Features, units: str) -> Any:
        one_of("encoded", "original").check("units", units)
        return features if units == "encoded" else self.encoder_.decode(features)  # type: ignore[attr-defined]

    def _coded(self, condition: Any, rows: int) -> Any:
        return None if condition is None else self._conditions().encode(condition, rows)

    def _conditions(self) -> Conditions:
        if (conditions := self.fitted_.conditions) is None:
            raise ValueError(f"this {type(self).__name__} was fitted without a condition")
        return conditions

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None


class WithCodes:
    """A detector whose method has `codes`."""

    def latent_codes(self: Any, X: Any, *, condition: Any = None) -> np.ndarray:
        """What the network makes of each row, as `(rows, code size)`.

        It is a VAE's posterior mean. The codes of several members or views lie side by side.
        """
        scorer = self.fitted_.scorer
        return scorer.apply(type(scorer.method).codes, *self._encoded(X, condition))


def once_per_fit(compute: Callable[[Any], Any]) -> Any:
    """A property that is computed again only when the detector has another fit."""
    name = f"_latest_{compute.__name__}"

    @functools.wraps(compute)
    def get(self: FittedInterface) -> Any:
        if vars(self).get(name, [None])[0] is not self.fitted_:
            vars(self)[name] = self.fitted_, compute(self)
        return vars(self)[name][1]

    return property(get)

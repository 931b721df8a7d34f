"""What can be asked of a fitted detector."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Array, PyTree

from mvad_jax.data.encoders.encoder import Encoder, Features
from mvad_jax.data.notices import listed
from mvad_jax.data.opening import opened
from mvad_jax.data.streams.stream import Stream
from mvad_jax.detectors.settings import (
    COUNT,
)
from mvad_jax.fitting import thresholds
from mvad_jax.fitting.devices import Devices, scoring_devices
from mvad_jax.fitting.explanation import explanation
from mvad_jax.fitting.export import PLATFORMS, exported
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.passes import encoded_blocks, stream_scores
from mvad_jax.fitting.scorer import Context
from mvad_jax.training import History

if TYPE_CHECKING:
    import pandas as pd


class NotFittedError(ValueError, AttributeError):
    """A detector was used before `fit`."""


class FittedInterface:
    """Scores, flags, p-values, reasons and exports, from the state that a fit leaves."""

    devices: Devices
    _state: Fitted

    @property
    def decision_scores_(self) -> np.ndarray:
        """The scores of the rows given to `fit`."""
        return self._fitted.given_scores.copy()

    @property
    def threshold_(self) -> float:
        """The score above which a row is flagged."""
        return self._fitted.threshold

    @property
    def labels_(self) -> np.ndarray:
        """1 for each flagged row given to `fit`, and 0 for the others."""
        return (self._fitted.given_scores > self.threshold_).astype(int)

    @property
    def training_rows_(self) -> int:
        """How many rows `fit` was given."""
        return self._fitted.rows

    @property
    def sampled_rows_(self) -> np.ndarray | None:
        """The rows that stood for an input too large to hold, or None if it was held whole."""
        return None if (sample := self._fitted.sample) is None else sample.rows.copy()

    @property
    def history_(self) -> History:
        """The loss and other diagnostics, with one entry for each epoch."""
        return self._fitted.trained.history

    @property
    def params_(self) -> PyTree:
        """The trained parameters."""
        return self._fitted.scorer.params

    @property
    def encoder_(self) -> Encoder:
        """The fitted encoder."""
        return self._fitted.encoder

    @property
    def left_out_(self) -> dict[Any, str]:
        """The columns that are not used, each with the reason."""
        return dict(self.encoder_.left_out)

    def encode(self, X: Any) -> Features:
        """The float32 features that `score_fn` takes. NaN marks a missing cell."""
        if not isinstance(source := self._opened(X), Stream):
            return self.encoder_.encode(source)
        blocks = [features for *_, features in encoded_blocks(self.encoder_, source)]
        return jax.tree.map(lambda *parts: np.concatenate(parts), *blocks)

    def decision_function(self, X: Any, **given: Any) -> np.ndarray:
        """Each row's score."""
        source = self._opened(X)
        context = self._context(len(source), **given)
        if isinstance(source, Stream):
            return stream_scores(self._fitted, source, context, self._devices)
        return self._fitted.scorer.scores(self.encoder_.encode(source), context, self._devices)

    def predict(self, X: Any, **given: Any) -> np.ndarray:
        """1 for each anomalous row, and 0 for the others."""
        return (self.decision_function(X, **given) > self.threshold_).astype(int)

    def p_values(self, X: Any, **given: Any) -> np.ndarray:
        """Each score's rank among the held-out rows or, with none, among the training rows."""
        return self.p_values_of(self.decision_function(X, **given))

    def p_values_of(self, scores: np.ndarray) -> np.ndarray:
        """The p-values of scores already at hand."""
        return thresholds.p_values(self._fitted.reference, np.asarray(scores))

    def explain(self, X: Any, top: int = 3, **given: Any) -> "pd.DataFrame":
        """The `top` reasons for each row's score: row, column, observed, expected and share.

        `row` counts from 0 within `X`. Over all columns, a row's shares sum to one.
        """
        COUNT.check("top", top)
        source = self._opened(X)
        return explanation(self._fitted, source, self._context(len(source), **given), top)

    def score_fn(self) -> Callable[..., Array]:
        """The score as a pure JAX function of `encode(X)`, or of one row of it."""
        scorer, row_rank = self._fitted.scorer, len(self._fitted.example_shapes[0])

        def score(features: Features, **context: Any) -> Array:
            if jax.tree.leaves(features)[0].ndim > row_rank:
                return scorer(features, **context)
            features, context = jax.tree.map(lambda leaf: leaf[None], (features, context))
            return scorer(features, **context)[0]

        return score

    def export(self, platforms: Sequence[str] = PLATFORMS, **given: Any) -> jax.export.Exported:
        """`score_fn` and its weights as StableHLO, for a batch of any size.

        `export().serialize()` runs wherever JAX does, without this package. To export a scorer that
        takes a keyword such as `condition`, give one value of it here.
        """
        fitted = self._fitted
        return exported(fitted.scorer, fitted.example, self._context(1, **given), platforms)

    def _opened(self, X: Any) -> Any:
        """An input to score: a `Stream` if it is too large to hold, and otherwise typed rows."""
        data = opened(X, getattr(self.encoder_, "file_shape", None))
        return data if isinstance(data, Stream) else self.encoder_.read(data)

    def _context(self, rows: int, **given: Any) -> Context:
        """The keywords of a scoring call, as one array entry per row for the method."""
        if given:
            raise TypeError(f"{type(self).__name__} does not take {listed(given)} when scoring")
        return {}

    @property
    def _devices(self) -> list[Any]:
        return scoring_devices(self.devices)

    @property
    def _fitted(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._state

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

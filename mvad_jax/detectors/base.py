"""How every detector is fitted, cut and saved, around a method that only trains and scores."""

import dataclasses
import importlib
import math
import numbers
import os
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import jax
import numpy as np

import mvad_jax
from mvad_jax.data.columns.layout import COLUMN_TYPES
from mvad_jax.data.encoders.encoder import Encoder, Source
from mvad_jax.data.encoders.inputs import fit_encoder, read_training_input
from mvad_jax.data.notices import listed, tell
from mvad_jax.data.opening import opened
from mvad_jax.data.streams.stream import Stream
from mvad_jax.detectors.interface import FittedInterface
from mvad_jax.detectors.settings import (
    DEVICES,
    FLAG,
    UNSET,
    Configurable,
    Rule,
    mapping_to,
    number,
    one_of,
    setting,
)
from mvad_jax.fitting import model_file, splits, thresholds
from mvad_jax.fitting.devices import Devices
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.passes import Passes, with_whole_scored
from mvad_jax.fitting.running import fit_together
from mvad_jax.fitting.scorer import Context, score_parts
from mvad_jax.fitting.task import Encoded, Task, take_rows
from mvad_jax.methods.template import Trained
from mvad_jax.training import DivergenceError, Run, Training

_CONTAMINATION = one_of("auto") | number("a share from 0 to 0.5", lambda v: 0 <= v <= 0.5)
_RATE = number("a number between 0 and 1", lambda v: 0 < v < 1)
_SEED = number("a whole number of at least 0", lambda v: v >= 0, numbers.Integral)
_FOLDER = Rule("a folder's path", lambda v: isinstance(v, str | os.PathLike))


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class Detector(FittedInterface, Configurable):
    """What all detectors share. Higher scores are more anomalous.

    Args:
        contamination: "auto" cuts without labels and may flag nothing. A fraction flags that
            share of the training rows. 0 declares them clean: some are then held out, and the cut
            keeps `false_alarm_rate`.
        false_alarm_rate: The share of new normal rows to flag when `contamination` is 0.
        column_types: Overrides the role of columns: "number", "category", "date" or "ignore".
        random_state: The seed; None draws a new one for each fit.
        progress: Whether a long fit shows a bar in a terminal or notebook.
        checkpoint: A folder in which a long fit saves its progress. The same fit, run again after
            an interruption, resumes from there to the same result.
        devices: Splits training and scoring over "all" devices, the first so many, a list of them,
            or a mesh with the axes "rows" and "members". Unset, JAX's default device does it all.
    """

    input_kinds: ClassVar[tuple[str, ...]] = ("table",)
    most_training_rows: ClassVar[float] = math.inf
    streams_epochs: ClassVar[bool] = False
    """Whether `_train` takes `passes`, and so can train on more rows than memory holds."""

    contamination: float | str = setting("auto", _CONTAMINATION)
    false_alarm_rate: float = setting(0.01, _RATE)
    column_types: Mapping[Any, str] | None = setting(
        None, mapping_to(one_of(*COLUMN_TYPES)) | UNSET
    )
    random_state: int | None = setting(0, _SEED | UNSET)
    progress: bool = setting(True, FLAG)
    checkpoint: str | os.PathLike[str] | None = setting(None, _FOLDER | UNSET)
    devices: Devices = setting(None, DEVICES | UNSET)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is normal from the rows of `X`. `y` is ignored."""
        return self._fit(self._task(X))

    def read(self, X: Any) -> Source:
        """`X` checked and typed as for training. Passing it on in place of `X` saves that work."""
        return self._read(X)

    def fit_predict(self, X: Any, y: Any = None, **options: Any) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(X, y, **options).labels_

    def set_threshold(
        self,
        contamination: float | str | None = None,
        *,
        false_alarm_rate: float | None = None,
        calibration: Any = None,
        **given: Any,
    ) -> Self:
        """Move the cut without training again.

        Giving `false_alarm_rate`, or clean `calibration` rows that training did not see, implies
        `contamination=0`. Calibration rows also become the reference for p-values.
        """
        fitted = self._fitted
        if contamination is None:
            unchanged = false_alarm_rate is None and calibration is None
            contamination = self.contamination if unchanged else 0
        rate = self.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        _CONTAMINATION.check("contamination", contamination)
        _RATE.check("false_alarm_rate", rate)
        if calibration is not None:
            scores = self.decision_function(calibration, **given)
            fitted = dataclasses.replace(fitted, calibration=scores)
        self._state = self._with_cut(fitted, contamination, rate)
        self.contamination, self.false_alarm_rate = contamination, rate
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings, encoder, weights and threshold to one file, for `mvad_jax.load`."""
        settings: Any = self.get_params(deep=False) | {"devices": None}  # They are this machine's.
        own_code = [name for name, value in settings.items() if not model_file.can_hold(value)]
        # Code that only training needs is recorded by name; fitting again asks for the real thing.
        names = {name: f"<your own {name}>" for name in own_code}
        fitted = dataclasses.replace(self._fitted, all_scores=None)
        contents = {"detector": type(self)(**settings | names), "fitted": fitted}
        try:
            model_file.write(path, contents)
        except model_file.NotStorableError as error:
            culprit = f"the setting {listed(own_code)}" if own_code else type(self).__name__
            raise ValueError(
                f"cannot save: scoring needs your own code, from {culprit}, and {error}"
            ) from None

    def _train(
        self, rng: np.random.Generator, cells: Any, **known: Any
    ) -> Trained | Training[Trained]:
        """Train on `Cells`, or a tuple of them for views. To take gradient steps, yield a `Run`."""
        raise NotImplementedError

    def _task(self, X: Any) -> Task:
        """What `fit` was given. A detector whose `fit` takes more keywords takes them here too."""
        return Task(self._read(X))

    def _read(self, X: Any) -> Source:
        """Check the settings, and read the training input unless it is too large to hold."""
        self.check_settings()
        data = opened(X)
        return data if isinstance(data, Stream) else self._typed(data)

    def _typed(self, X: Any) -> Source:
        """Rows in memory, with the role of each column decided."""
        return read_training_input(X, type(self).__name__, self.input_kinds, self.column_types)

    def _fit_encoder(self, source: Any) -> Encoder:
        return fit_encoder(source)

    def _with_held_out(self, rng: np.random.Generator, trained: Trained, cells: Any) -> Trained:
        """A chance to use the calibration rows, in a way that cannot lower their own scores."""
        return trained

    def _automatic_cut(self, fitted: Fitted) -> float:
        return thresholds.automatic_cut(fitted.typical_scores, fitted.rows)

    def _adapted(self, run: Run) -> Run:
        """A chance to change any run that `_train` yields."""
        return run

    def _fit(self, task: Task) -> Self:
        if failures := fit_together([self], task):
            raise failures[self]
        return self

    def _fitting(self, task: Task) -> Training[None]:
        """The whole fit, which waits wherever a network is to be trained."""
        rng, rows = np.random.default_rng(self.random_state), len(task.source)
        trained_on = held_out = None
        if self.contamination == 0:
            clean = task.typical(self._calibration_candidates(rows, task.known))
            trained_on, held_out = splits.split(rng, rows, clean, self.false_alarm_rate)
        encoded = task.encoded(self._fit_encoder, trained_on)
        encoder, features = encoded.encoder, encoded.features
        seen = splits.training_sample(rng, rows, trained_on, self.most_training_rows)
        known = take_rows(task.known, seen) | self._passes(task, encoded, held_out)
        trained = self._train(rng, encoded.cells(seen), **known)
        if not isinstance(trained, Trained):
            trained = yield from trained
        if held_out is not None:
            trained = self._with_held_out(rng, trained, encoded.cells(held_out))
        trained = dataclasses.replace(
            trained, params=jax.device_get(trained.params), details=trained.details | task.details
        )

        parts = score_parts(
            trained.method, jax.device_put(trained.params), features, task.context, self._devices
        )
        if not np.isfinite(parts).all():
            raise DivergenceError("some scores are not finite")
        # One unit out of range outweighs any difference that the method saw in training.
        range_weight = float(np.ptp(take_rows(parts[:, 0], trained_on))) or 1.0
        scores = parts @ (1.0, range_weight)
        fitted = Fitted(
            encoder,
            trained,
            [leaf.shape[1:] for leaf in jax.tree.leaves(features)],
            range_weight,
            scores,
            trained_on,
            None if held_out is None else scores[held_out],
            threshold=math.inf,
        )
        if task.whole is not None:
            fitted = with_whole_scored(fitted, task.whole, self._devices)
        self._state = self._with_cut(fitted, self.contamination, self.false_alarm_rate)

    def _passes(self, task: Task, encoded: Encoded, held_out: np.ndarray | None) -> dict[str, Any]:
        """The keyword by which `_train` reaches the rows beyond the task's sample."""
        if (whole := task.whole) is None:
            return {}
        if self.streams_epochs:
            skipped = whole.sampled[[] if held_out is None else held_out]
            return {"passes": Passes(whole.stream, whole.known, encoded, skipped)}
        if getattr(self, "epochs", None) is not None:
            tell(
                f"{type(self).__name__} keeps state for each row, so its epochs pass over a sample "
                f"of {len(whole.sampled):,} of the {len(whole.stream):,} rows"
            )
        return {}

    def _calibration_candidates(self, rows: int, known: Context) -> np.ndarray:
        """The rows that `contamination=0` declares clean."""
        return np.arange(rows)

    def _with_cut(self, fitted: Fitted, contamination: float | str, rate: float) -> Fitted:
        if isinstance(contamination, str):
            cut = self._automatic_cut(fitted)
        elif contamination > 0:
            cut = thresholds.share_cut(fitted.typical_scores, contamination)
        elif fitted.calibration is not None and len(fitted.calibration):
            cut = thresholds.conformal_cut(fitted.calibration, rate)
        else:
            raise ValueError(
                "a false-alarm rate needs clean rows that training did not see: pass them as "
                "calibration=, or fit again with contamination=0"
            )
        return dataclasses.replace(fitted, threshold=cut)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=True, categorical=True, string=True)
        return Tags("outlier_detector", TargetTags(required=False), input_tags=inputs)


def load(path: str | os.PathLike[str]) -> Detector:
    """Open a detector written by `save`."""
    for module in set(mvad_jax.DETECTOR_MODULES.values()):
        importlib.import_module(f"mvad_jax.{module}")  # Importing it makes its records known.
    match model_file.read(path):
        case {"detector": Detector() as detector, "fitted": Fitted() as fitted}:
            detector._state = fitted
            return detector
    raise ValueError(f"{path} does not hold a detector")

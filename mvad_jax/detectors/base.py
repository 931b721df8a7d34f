"""The settings and verbs that all detectors share."""

import abc
import dataclasses
import importlib
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

import mvad_jax
from mvad_jax.data.columns.layout import COLUMN_TYPES
from mvad_jax.data.encoders.encoder import Source
from mvad_jax.data.encoders.inputs import Reader
from mvad_jax.data.rows import open_rows
from mvad_jax.detectors.interface import FittedInterface
from mvad_jax.detectors.settings import (
    DEVICES,
    FLAG,
    FUNCTION,
    MINORITY,
    OPTIMIZER,
    PATH,
    RATE,
    REAL,
    UNSET,
    Configurable,
    Rule,
    mapping_to,
    number,
    one_of,
    setting,
)
from mvad_jax.fitting.devices import Devices, scoring_devices
from mvad_jax.fitting.feedback import with_labels
from mvad_jax.fitting.fit import Job, with_threshold
from mvad_jax.fitting.fitted import FIXED, Fitted, ThresholdRule
from mvad_jax.fitting.plan import Inputs, Plan
from mvad_jax.fitting.running import RUNNING_SETTINGS, fit_together
from mvad_jax.fitting.saving import read_detector, write_detector
from mvad_jax.fitting.training_set import TrainingSet
from mvad_jax.storable import is_ours, storable
from mvad_jax.training import Callback, DivergenceError, Optimizer

_CONTAMINATION = one_of("auto") | MINORITY
_SEED = number("a whole number of at least 0", lambda v: v >= 0, numbers.Integral)
_GENERATOR = Rule(
    "a NumPy RandomState or Generator",
    lambda v: isinstance(v, np.random.RandomState | np.random.Generator),
)
_FOLDER = PATH._replace(words="a folder's path")


class Detector(FittedInterface, Configurable, abc.ABC):
    """What all detectors share. Higher scores are more anomalous.

    Args:
        contamination: "auto" sets the threshold without labels and may flag nothing. A fraction
            flags that share of the training rows. 0 declares them clean: some are then held out,
            and the threshold keeps `false_alarm_rate`.
        false_alarm_rate: The share of new normal rows to flag when `contamination` is 0.
        column_types: Overrides the role of columns: "number", "category", "date" or "ignore".
        random_state: The seed. None, or a NumPy RandomState or Generator, draws one for each fit.
        optimizer: For any gradient steps, in place of Adam: an Optax optimiser, a factory such as
            `optax.adamw` that is given the method's learning rate, or a schedule for Adam.
        callback: Called as `callback(epoch, metrics)` after each epoch of gradient steps, counted
            from 1. If it returns True, training stops there.
        progress: Whether a long fit shows a bar in a terminal or notebook.
        checkpoint: A folder in which a long fit saves its progress. The same fit, run again after
            an interruption, resumes from there to the same result.
        compute_dtype: "bfloat16" takes the matrix products of any gradient steps in that type, for
            the speed of a GPU or TPU. Weights, losses and all scoring stay "float32".
        devices: Splits training and scoring over "all" devices, the first so many, a list of them,
            or a mesh with the axes "rows" and "members". Unset, JAX's default device does it all.
    """

    input_kinds: ClassVar[tuple[str, ...]] = ("table",)

    contamination: float | str = setting("auto", _CONTAMINATION)
    false_alarm_rate: float = setting(0.01, RATE)
    column_types: Mapping[Any, str] | None = setting(
        None, mapping_to(one_of(*COLUMN_TYPES)) | UNSET
    )
    random_state: Any = setting(0, _SEED | _GENERATOR | UNSET)
    optimizer: Optimizer | None = setting(None, OPTIMIZER | UNSET)
    callback: Callback | None = setting(None, FUNCTION | UNSET)
    progress: bool = setting(True, FLAG)
    checkpoint: str | os.PathLike[str] | None = setting(None, _FOLDER | UNSET)
    compute_dtype: str = setting("float32", one_of("float32", "bfloat16"))
    devices: Devices = setting(None, DEVICES | UNSET)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if not is_ours(cls):  # Ours are marked one by one, as their names are part of the format.
            storable(cls)

    @abc.abstractmethod
    def plan(self, inputs: Inputs) -> Plan:
        """How to fit such inputs under these settings. It is all that a new detector must add."""

    @property
    def photographs(self) -> str:
        """Which images it hands to a pretrained network: "never", "if large" or "always"."""
        return "never"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is normal from the rows of `X`. `y` is ignored."""
        return self._fit(X)

    def read(self, X: Any, conditioned: bool = False) -> Source:
        """`X` checked and typed as for training. Passing it on in place of `X` saves that work.

        Say if `fit` will be given a condition, since images then go to no pretrained network.
        """
        self.check_settings()
        return open_rows(X, reader := _reader(self, conditioned), reader.file_shape).source

    def fit_predict(self, X: Any, y: Any = None, **options: Any) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(X, y, **options).labels_

    def set_threshold(
        self,
        contamination: float | str | None = None,
        *,
        false_alarm_rate: float | None = None,
        score: float | None = None,
        calibration: Any = None,
        condition: Any = None,
    ) -> Self:
        """Move the threshold without training again. The settings stay as they are.

        Giving `false_alarm_rate`, or clean `calibration` rows that training did not see, implies
        `contamination=0`. Calibration rows also become the reference for p-values. A `score`
        is the threshold itself.
        """
        fitted = self.fitted_
        if score is not None:
            if not all(other is None for other in (contamination, false_alarm_rate, calibration)):
                raise ValueError("a score is the threshold itself, so give nothing else with it")
            REAL.check("score", score)
            rule = fitted.rule._replace(contamination=FIXED)
            return self.attach(dataclasses.replace(fitted, threshold=float(score), rule=rule))
        if contamination is not None:
            _CONTAMINATION.check("contamination", contamination)
        else:
            unchanged = false_alarm_rate is None and calibration is None
            contamination = fitted.rule.contamination if unchanged else 0
        rate = fitted.rule.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        RATE.check("false_alarm_rate", rate)
        if calibration is not None:
            scores = self.decision_function(calibration, condition=condition)
            own_rows = fitted.own_rows and dataclasses.replace(fitted.own_rows, held_out=None)
            fitted = dataclasses.replace(fitted, calibration=scores, own_rows=own_rows)
        plan = (fitted.choice.detector if fitted.choice else self).plan(Inputs())
        rule = ThresholdRule(contamination, rate)
        return self.attach(with_threshold(fitted, rule, plan.automatic_threshold))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings, encoder, weights and threshold to one file, for `mvad_jax.load`."""
        write_detector(self, path)

    def _fit(self, X: Any, labels: Any = None, condition: Any = None) -> Self:
        if failures := fit_all([self], X, labels, condition):
            raise failures[self]
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=True, categorical=True, sparse=True, string=True)
        return Tags("outlier_detector", TargetTags(required=False), input_tags=inputs)


def load(path: str | os.PathLike[str], **own_code: Any) -> Detector:
    """Open a detector written by `save`.

    A file never holds code. Give any `network` or `representation` of your own again, under that
    name; an `optimizer` or `callback` is needed only to fit again.
    """
    for module in set(mvad_jax.DETECTOR_MODULES.values()):
        importlib.import_module(f"mvad_jax.{module}")  # Importing it makes its records known.
    return read_detector(path, Detector, own_code)


def fit_all(
    detectors: Sequence[Detector], X: Any, labels: Any = None, condition: Any = None
) -> dict[Detector, DivergenceError]:
    """Fit every detector, reading and running as the first one says. Returns those that failed."""
    for detector in detectors:
        detector.check_settings()
    first = detectors[0]
    if any(detector.photographs != first.photographs for detector in detectors):
        raise ValueError("fits with and without the backbone read images apart; sweep them apart")
    given = TrainingSet(_reader(first, conditioned=condition is not None), X, labels, condition)
    jobs = [_job(detector, given.inputs) for detector in detectors]
    results = fit_together(jobs, given, first.checkpoint, first.devices, first.progress)
    failures = {}
    for detector, job, result in zip(detectors, jobs, results, strict=True):
        if not isinstance(result, Fitted):
            failures[detector] = result
        elif job.plan.labels_are_verdicts:
            detector.attach(with_labels(result, given, scoring_devices(first.devices)))
        else:
            detector.attach(result)
    return failures


def _reader(detector: Detector, conditioned: bool) -> Reader:
    photographs = "never" if conditioned else detector.photographs
    return detector.settings_as(
        Reader, name=type(detector).__name__, kinds=detector.input_kinds, photographs=photographs
    )


def _job(detector: Detector, inputs: Inputs) -> Job:
    seed: Any = detector.random_state
    if isinstance(seed, np.random.RandomState | np.random.Generator):
        seed = int.from_bytes(seed.bytes(4))
    settings = {k: v for k, v in detector.get_params().items() if k not in RUNNING_SETTINGS}
    # What a callback holds, such as a log, changes from one run to the next.
    settings |= {"random_state": seed, "callback": detector.callback is None}
    return Job(
        type(detector).__name__,
        detector.plan(inputs),
        ThresholdRule(detector.contamination, detector.false_alarm_rate),
        seed,
        detector.compute_dtype == "bfloat16",
        settings,
        detector.optimizer,
        detector.callback,
    )

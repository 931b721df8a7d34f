"""From the options of `detect` and `fit` to a fitted detector."""

import inspect
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import mvad_jax
from mvad_jax.cli.arguments import METHODS
from mvad_jax.cli.heap import share_one_heap
from mvad_jax.cli.inputs import Input
from mvad_jax.data.encoders.encoder import Source
from mvad_jax.data.labels import read_labels
from mvad_jax.data.notices import naming
from mvad_jax.data.pictures import PhotoShape
from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.settings import FromPaper


def fit_detector(options: Namespace, given: Input) -> tuple[Detector, Source]:
    """The fitted detector, and the input as it read it."""
    if options.anomaly_value and options.label is None:
        raise ValueError("--anomaly-value needs --label COLUMN")
    share_one_heap(len(given.names))
    detector = configured(options, given)
    known: dict[str, Any] = {}
    with naming(given.name):
        if options.label is not None:
            labels = read_labels(
                given.column(options.label), len(given.table), options.anomaly_value
            )
            known[_keyword(detector, "--label", "labels")] = labels
        if options.condition is not None:
            known[_keyword(detector, "--condition", "condition")] = given.column(options.condition)
        source = detector.read(given.data, conditioned=options.condition is not None)
        return detector.fit(source, **known), source


def file_shape(options: Namespace) -> PhotoShape | None:
    """How image files are opened for the detector that the options ask for."""
    photographs = _builder(options)().set_params(**dict(options.set)).photographs
    return None if photographs == "never" or options.condition is not None else PhotoShape()


def configured(options: Namespace, given: Input) -> Detector:
    """The detector that the options describe, not yet fitted."""
    views = dict(options.view) or given.views
    if len(dict(options.view)) < len(options.view):
        raise ValueError("each --view needs a name of its own")
    types = dict(options.type) | dict.fromkeys(options.ignore, "ignore")
    if given.holds_table:
        types |= {name: "ignore" for name in (options.label, options.condition) if name is not None}

    detector = _builder(options)(
        contamination=options.contamination,
        random_state=options.seed,
        column_types=types or None,
        checkpoint=options.checkpoint,
    )
    if views:
        if "views" not in detector.input_kinds:
            raise ValueError(f"--method {options.method} does not take views")
        detector.set_params(views=views)
    if options.false_alarm_rate is not None:
        if options.contamination not in ("auto", 0):
            raise ValueError("--false-alarm-rate is for clean rows; leave out --contamination")
        detector.set_params(contamination=0, false_alarm_rate=options.false_alarm_rate)
    detector.set_params(**dict(options.set)).check_settings()
    return detector


def _builder(options: Namespace) -> Callable[..., Any]:
    kind = getattr(mvad_jax, METHODS[options.method])
    if not options.published:
        return kind
    if not issubclass(kind, FromPaper):
        names = [m for m, name in METHODS.items() if issubclass(getattr(mvad_jax, name), FromPaper)]
        raise ValueError(f"--published needs a --method from a paper: {', '.join(names)}")
    return kind.published


def _keyword(detector: Detector, option: str, keyword: str) -> str:
    if keyword not in inspect.signature(detector.fit).parameters:
        raise ValueError(f"{type(detector).__name__} cannot use {option}")
    return keyword

"""Several detectors on the same rows, side by side."""

import functools
import inspect
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

import mvad_jax
from mvad_jax.data.notices import listed, naming, tell
from mvad_jax.data.opening import open_input
from mvad_jax.data.pictures import PhotoShape
from mvad_jax.detectors.auto import AutoDetector
from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.settings import COUNT
from mvad_jax.evaluation.forest import forest_results
from mvad_jax.evaluation.metrics import Steps, measured
from mvad_jax.evaluation.truth import Truth

if TYPE_CHECKING:
    import pandas as pd

_DEFAULT, _BASELINE = "AutoDetector", "IsolationForest"


def evaluate(
    X: Any,
    truth: Any,
    detectors: Any = None,
    *,
    k: int | None = None,
    anomaly_value: Any = None,
    train: Any = None,
    condition: Any = None,
    **settings: Any,
) -> "pd.DataFrame":
    """Compare the default, any other `detectors` and IsolationForest against known answers.

    Each is fitted without the truth and scores `X`. The frame has a line for each, with `auroc`,
    `average_precision`, `precision_at_k`, and the `precision` and `recall` of its flags; then the
    rows `flagged`, `k`, the `seconds` taken, and 95% intervals such as `auroc_low` and
    `auroc_high`. `plots.roc_curves` and `plots.precision_curves` draw its `attrs["curves"]`.

    Args:
        X: Anything that a detector takes.
        truth: 1 or 0 for each row, or the name of the column that holds them. Rows with an empty
            cell are fitted on, and not counted. No column that repeats it is ever a feature.
        detectors: Detectors, their classes or their names; one, a list, or a dict by title. A
            fitted one is measured as it stands, and any other is copied and fitted.
        k: How many of the highest rows `precision_at_k` counts. Unset, the number of anomalies.
        anomaly_value: The label, or list of labels, that means an anomaly, such as "fraud".
        train: Other rows to fit on, such as clean or earlier ones.
        condition: Each row's known class, for the detectors that take one.
        **settings: For the default, IsolationForest, and the detectors given by class or name:
            such as `contamination`, `column_types`, `views` or `random_state`.
    """
    import pandas as pd

    if k is not None:
        COUNT.check("k", k)
    if train is not None and condition is not None:
        raise ValueError("with train=, fit the detector that takes a condition first, and pass it")
    default = AutoDetector(**settings)
    entrants = _titled(detectors, settings, default)
    data = open_input(X, PhotoShape())
    answers = Truth.of(data, truth, anomaly_value)
    data = answers.hidden_in(data)
    train = data if train is None else answers.hidden_in(open_input(train, PhotoShape()))
    known = answers.labels >= 0
    anomalous = answers.labels[known] == 1
    if not known.all():
        tell(f"the truth is known for {known.sum():,} of {len(known):,} rows; only those count")
    k = min(k or int(anomalous.sum()), len(anomalous))

    jobs: dict[str, Callable[[], tuple[np.ndarray, np.ndarray]]] = {
        title: functools.partial(_results, _blind(own, answers), train, data, condition)
        for title, own in entrants.items()
    }
    jobs[_BASELINE] = functools.partial(forest_results, _blind(default, answers), train, data)
    lines, curves = {}, {}
    for title, job in jobs.items():
        start = time.perf_counter()
        with naming(title):
            scores, flags = (own[known] for own in job())
        seconds, steps = time.perf_counter() - start, Steps.of(scores, anomalous)
        found, curves[title] = measured(steps, flags, anomalous, k), steps.curves()
        lines[title] = {name: estimate.value for name, estimate in found.items()}
        lines[title] |= {"flagged": int(flags.sum()), "k": k, "seconds": seconds}
        for name, (_, low, high) in found.items():
            lines[title] |= {f"{name}_low": low, f"{name}_high": high}
    frame = pd.DataFrame.from_dict(lines, orient="index").rename_axis("detector")
    frame.attrs = {"rows": len(anomalous), "anomalies": int(anomalous.sum()), "curves": curves}
    return frame


def _titled(detectors: Any, settings: dict[str, Any], default: Detector) -> dict[str, Detector]:
    """The default and then the others, each under a title of its own."""
    if not isinstance(detectors, Mapping | list | tuple):
        detectors = [] if detectors is None else [detectors]
    titles = map(str, detectors) if isinstance(detectors, Mapping) else [""] * len(detectors)
    found = {_DEFAULT: default}
    given = detectors.values() if isinstance(detectors, Mapping) else detectors
    for title, own in zip(titles, given, strict=True):
        if isinstance(own, str) and own.lower() == _BASELINE.lower():
            continue
        detector = _built(own, settings)
        detector.check_settings()
        if not title and not _is_fitted(detector) and repr(detector) == repr(default):
            continue
        title = stem = title or type(detector).__name__
        copies = 1
        while title in found or title == _BASELINE:
            title = f"{stem} {(copies := copies + 1)}"
        found[title] = detector
    return found


def _built(detector: Any, settings: dict[str, Any]) -> Detector:
    if isinstance(detector, Detector):
        return detector
    if isinstance(detector, str):
        names = {name.lower().removesuffix("detector"): name for name in mvad_jax.DETECTOR_MODULES}
        if (name := names.get(detector.lower().removesuffix("detector"))) is None:
            raise ValueError(f"no detector is called {detector!r}; there are {listed(names, 30)}")
        detector = getattr(mvad_jax, name)
    if not (isinstance(detector, type) and issubclass(detector, Detector)):
        raise ValueError(f"expected a detector of this package, or its name, not {detector!r}")
    return detector().set_params(**settings)


def _is_fitted(detector: Detector) -> bool:
    return detector.__sklearn_is_fitted__()


def _blind(detector: Any, answers: Truth) -> Any:
    """A copy to fit, which asks for no column of the truth; or a fitted one that uses none."""
    gone = {str(name).strip().casefold() for name in answers.columns}
    if _is_fitted(detector):
        if used := [name for name in detector.encoder_.used if str(name).casefold() in gone]:
            raise ValueError(
                f"this {type(detector).__name__} was fitted with the truth as a feature; fit it "
                f"again, and ignore {listed(used)}"
            )
        return detector
    types = (detector.column_types or {}).items()
    kept = {name: kind for name, kind in types if str(name).strip().casefold() not in gone}
    return detector.copy(column_types=kept or None)


def _results(detector: Any, train: Any, data: Any, condition: Any) -> tuple[np.ndarray, np.ndarray]:
    if _is_fitted(detector):
        own = None if detector.fitted_.conditions is None else condition
        scores = detector.decision_function(data, condition=own)
    else:
        takes = condition is not None and "condition" in inspect.signature(detector.fit).parameters
        detector.fit(train, **({"condition": condition} if takes else {}))
        scores = detector.decision_scores_ if data is train else detector.decision_function(data)
    return scores, scores > detector.threshold_

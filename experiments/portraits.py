"""Pictures of what fitted VAEs have learnt."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments.figures import legend, mosaic, panels
from experiments.images import LeftOut

_SHOWN = 6
_STEPS = np.linspace(-2, 2, 9)


def reconstructions(detectors: Mapping[str, Any], task: LeftOut) -> Figure:
    """Scores differ in scale from model to model, so each has its p-value beside it."""
    rows = np.r_[np.flatnonzero(~task.truth)[:_SHOWN], np.flatnonzero(task.truth)[:_SHOWN]]
    images = task.test[rows]
    figure, (top, *axes) = panels(1, len(detectors) + 1, size=(10, 1.25))
    title = "Known classes (left) and the class left out (right); below, scores and p-values"
    mosaic(top, next(iter(detectors.values())).encode(images)[None], title, ["image"])
    for panel, (name, detector) in zip(axes, detectors.items(), strict=True):
        scores = detector.decision_function(images)
        pairs = zip(scores, detector.p_values_of(scores), strict=True)
        captions = [f"{score:.3g}\np {p:.2g}" for score, p in pairs]
        mosaic(panel, detector.reconstruct(images)[None], "", [name], captions)
        panel.tick_params("x", labelsize="small")
    return figure


def codes(detectors: Mapping[str, Any], task: LeftOut) -> Figure:
    figure, axes = _grid(detectors)
    for panel, (name, detector) in zip(axes, detectors.items(), strict=True):
        points = detector.latent_codes(task.test)
        points = points[:, _busiest(points)]
        for known in np.unique(task.train_classes):
            panel.scatter(*points[task.test_classes == known].T, s=3, alpha=0.5, label=str(known))
        panel.scatter(*points[task.truth].T, s=5, color="black", label="left out")
        panel.set(title=name)
    figure.suptitle("Test images in the two dimensions of the code that vary most")
    legend(figure, 10, markerscale=3)
    return figure


def manifolds(detectors: Mapping[str, Any], task: LeftOut) -> Figure:
    figure, axes = _grid(detectors)
    for panel, (name, detector) in zip(axes, detectors.items(), strict=True):
        points = detector.latent_codes(task.test)
        grid = np.zeros((len(_STEPS) ** 2, points.shape[1]))
        grid[:, _busiest(points)] = np.stack(np.meshgrid(_STEPS, -_STEPS), -1).reshape(-1, 2)
        given = {}
        if conditions := getattr(detector, "conditions_", None):
            given["condition"] = conditions[1 % len(conditions)]
            name = f"{name}, as class {given['condition']}"
        decoded = detector.decode(grid, **given)
        mosaic(panel, decoded.reshape(len(_STEPS), -1, *decoded.shape[1:]), name)
    figure.suptitle("The two dimensions of the code that vary most, decoded from -2 to 2")
    return figure


def _grid(detectors: Mapping[str, Any]) -> tuple[Figure, list]:
    return panels(len(detectors) // 2, 2, size=(3.8, 3.9))


def _busiest(points: np.ndarray) -> np.ndarray:
    return np.argsort(-points.var(0))[:2]

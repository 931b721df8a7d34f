"""Labelled tables for the studies."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_breast_cancer

from experiments.study import Study

MOST_ROWS = 10_000


class Labelled(NamedTuple):
    name: str
    x: np.ndarray
    truth: np.ndarray


def thinned(name: str, x: np.ndarray, truth: np.ndarray) -> Labelled:
    """Shuffled, and cut to about `MOST_ROWS` with the share of anomalies unchanged."""
    rng = np.random.default_rng(0)
    truth, chosen = truth.ravel().astype(int), []
    for label in (0, 1):
        rows = rng.permutation(np.flatnonzero(truth == label))
        chosen.extend(rows[: max(1, round(len(rows) * MOST_ROWS / len(truth)))])
    order = rng.permutation(chosen)
    return Labelled(name, x[order].astype(float), truth[order])


def adbench(study: Study, *names: str) -> Iterator[Labelled]:
    """ADBench's classical sets, or those named. A quick run has one that scikit-learn ships."""
    if study.quick:
        x, benign = load_breast_cancer(return_X_y=True)
        rows = (benign == 1) | (np.arange(len(x)) % 10 == 0)
        yield thinned("breast_cancer", x[rows], 1 - benign[rows])
        return
    for name in names or "*":
        for path in study.files(f"adbench/*_{name}.npz"):
            with np.load(path) as file:
                yield thinned(path.stem.split("_", 1)[1], file["X"], file["y"])


def oddbench(study: Study, folder: str = "oddbench") -> Iterator[Labelled]:
    """OddBench's sets, or others in their form, with their splits joined. A quick run has none."""
    for path in [] if study.quick else study.files(f"{folder}/*.npz"):
        with np.load(path) as file:
            truth = np.r_[np.zeros(len(file["train"])), file["test_labels"]]
            yield thinned(path.stem, np.vstack([file["train"], file["test"]]), truth)

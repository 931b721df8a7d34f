"""Tasks with few and biased labels, and SPADE beside what a user would try first."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import load_wine
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from experiments.study import Study


class Task(NamedTuple):
    """Kinds are 0 for normal, 1 for an anomaly that may be labelled, and 2 for a new one."""

    train: np.ndarray
    train_kinds: np.ndarray
    test: np.ndarray
    test_kinds: np.ndarray

    @classmethod
    def split(cls, x: np.ndarray, kinds: np.ndarray, first: np.ndarray) -> "Task":
        return cls(x[first], kinds[first], x[~first], kinds[~first])

    def showing(self, rows: np.ndarray) -> np.ndarray:
        """Labels for these training rows alone."""
        return np.where(np.isin(np.arange(len(self.train)), rows), self.train_kinds > 0, -1)


def small_task() -> Task:
    """For a quick run: wines of one grower are normal, and a few of two others are not."""
    x, grower = load_wine(return_X_y=True)
    rows = (grower == 1) | (np.arange(len(x)) % 6 == 0)
    return Task.split(x[rows], np.array([1, 0, 2])[grower[rows]], np.arange(rows.sum()) % 3 > 0)


def aurocs(
    task: Task,
    labels: np.ndarray,
    seed: int,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
) -> dict[str, float]:
    """The random forest takes unlabelled rows as normal only if no normal row is labelled."""
    scores = {
        name: mv.SPADE(random_state=seed, **settings)
        .fit(task.train, labels)
        .decision_function(task.test)
        for name, settings in {"SPADE": {}, **(variants or {})}.items()
    }
    if (labels == 1).any():
        rows = (labels >= 0) | (labels != 0).all()
        forest = RandomForestClassifier(300, random_state=0).fit(
            task.train[rows], labels[rows] == 1
        )
        scores["random forest"] = forest.predict_proba(task.test)[:, 1]
    scores["isolation forest"] = (
        -IsolationForest(random_state=0).fit(task.train).score_samples(task.test)
    )
    return {name: roc_auc_score(task.test_kinds > 0, score) for name, score in scores.items()}


def report(study: Study, results: pd.DataFrame) -> None:
    """Save a table of AUROCs, with a line of dots for each of its rows."""
    study.table("auroc", results)
    names = [", ".join(map(str, np.atleast_1d(name))) for name in results.index]
    figure = Figure(figsize=(7.5, 1.4 + 0.3 * len(names)), layout="constrained")
    axes = figure.subplots()
    for (detector, values), marker in zip(results.items(), "osD^v", strict=False):
        axes.plot(values.to_numpy(), names, marker, label=detector)
    axes.set(xlabel="AUROC", ylim=(len(names) - 0.5, -0.5))
    axes.grid(axis="y", color="0.9")
    figure.legend(loc="outside upper center", ncols=4, fontsize="small")
    study.figure("auroc", figure)

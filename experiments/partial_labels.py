"""Tasks with few and biased labels, and SPADE beside what a user would try first."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

import mvad_jax as mv
from experiments.study import Study

SCENARIOS = ("new types", "easy rows", "positive only", "negative only")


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


def quick_labels(task: Task) -> np.ndarray:
    """One set of labels for every quick run, since each new count of them compiles again."""
    return scenario_labels(task, "positive only", seed=0)


def labelled_tables(study: Study, seed: int) -> dict[str, Task]:
    """Thyroid and covertype or, in a quick run, wine."""
    if study.quick:
        return {"wine": small_task()}

    def read(name: str) -> tuple[np.ndarray, np.ndarray]:
        table = pd.read_csv(study.file(f"labelled/{name}.csv.gz"))
        classes = table.pop("class").to_numpy()
        return table.to_numpy(float), classes

    (train, known), (test, hidden) = read("thyroid_train"), read("thyroid_test")
    x, cover = read("covertype")
    rng = np.random.default_rng(seed)
    # The sample is balanced by class; in the forest, types 3 to 7 cover about 15%.
    rows = (cover <= 2) | (rng.random(len(x)) < 0.07)
    kinds = np.digitize(cover[rows], [3, 6])
    return {
        "thyroid": Task(train, known % 3, test, hidden % 3),
        "covertype": Task.split(x[rows], kinds, rng.random(len(kinds)) < 0.5),
    }


def scenario_labels(task: Task, scenario: str, seed: int) -> np.ndarray:
    """The training labels under one of `SCENARIOS`."""
    rng, kinds = np.random.default_rng(seed), task.train_kinds
    normal, known = (rng.permutation(np.flatnonzero(kinds == kind)) for kind in (0, 1))
    divisors = {"new types": (20, 20), "positive only": (np.inf, 2), "negative only": (20, np.inf)}
    if scenario == "easy rows":
        x = scale(task.train)
        order = LogisticRegression(max_iter=1000).fit(x, kinds > 0).decision_function(x).argsort()
        normal, known = order[kinds[order] == 0], order[kinds[order] > 0][::-1]
    pairs = zip((normal, known), divisors.get(scenario, (10, 10)), strict=True)
    return task.showing(np.concatenate([rows[: int(len(rows) / n)] for rows, n in pairs]))


def spade_scores(task: Task, labels: np.ndarray, seed: int, **settings: Any) -> np.ndarray:
    detector = mv.SPADE(random_state=seed, **settings).fit(task.train, labels)
    return detector.decision_function(task.test)


def forest_scores(task: Task, labels: np.ndarray) -> dict[str, np.ndarray]:
    """The random forest takes unlabelled rows as normal only if no normal row is labelled."""
    scores = {}
    if (labels == 1).any():
        rows = (labels >= 0) | (labels != 0).all()
        forest = RandomForestClassifier(300, random_state=0)
        forest.fit(task.train[rows], labels[rows] == 1)
        scores["random forest"] = forest.predict_proba(task.test)[:, 1]
    isolation = IsolationForest(random_state=0).fit(task.train)
    return scores | {"isolation forest": -isolation.score_samples(task.test)}


def records(task: Task, scores: Mapping[str, np.ndarray], **run: Any) -> Iterator[dict[str, Any]]:
    """Each detector's AUROC on all anomalies, and on the known and the new kinds alone."""
    chosen = {"AUROC": (1, 2), "known kinds": (1,), "new kinds": (2,)}
    for detector, score in scores.items():
        record = run | {"detector": detector}
        for measure, kinds in chosen.items():
            rows = np.isin(task.test_kinds, (0, *kinds))
            if task.test_kinds[rows].any():
                record[measure] = roc_auc_score(task.test_kinds[rows] > 0, score[rows])
        yield record

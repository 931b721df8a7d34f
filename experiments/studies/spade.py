"""SPADE on thyroid and covertype, under four ways in which labels misrepresent the data."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from experiments.partial_labels import Task, aurocs, report, small_task
from experiments.study import Study

SCENARIOS = ("new types", "easy rows", "positive only", "negative only")


def run(study: Study) -> None:
    records = {}
    for seed in study.seeds:
        tasks = {"wine": small_task()} if study.quick else _tasks(study, seed)
        for name, task in tasks.items():
            variants = {} if study.quick else {"published form": _published(task.train.shape[1])}
            for scenario in SCENARIOS[2:3] if study.quick else SCENARIOS:
                labels = task.showing(_labelled_rows(task, scenario, seed))
                records[name, scenario, seed] = aurocs(task, labels, seed, variants)
    results = pd.DataFrame(records).T.rename_axis(["set", "labels", "seed"])
    report(study, results.groupby(["set", "labels"], sort=False).mean())


def _published(columns: int) -> dict[str, object]:
    return {
        "hidden": (columns // 2,) * 2,
        "members_see": "code",
        "refine_members": False,
        "most_pseudo_anomalies": 1,
        "one_class_weight": 0,
        "balanced": False,
        "knee": None,
        "flag_step": None,
    }


def _tasks(study: Study, seed: int) -> dict[str, Task]:
    def read(name: str) -> tuple[np.ndarray, np.ndarray]:
        table = pd.read_csv(study.data / "labelled" / f"{name}.csv.gz")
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


def _labelled_rows(task: Task, scenario: str, seed: int) -> np.ndarray:
    rng, kinds = np.random.default_rng(seed), task.train_kinds
    normal, known = (rng.permutation(np.flatnonzero(kinds == kind)) for kind in (0, 1))
    divisors = {"new types": (20, 20), "positive only": (np.inf, 2), "negative only": (20, np.inf)}
    if scenario == "easy rows":
        x = scale(task.train)
        order = LogisticRegression(max_iter=1000).fit(x, kinds > 0).decision_function(x).argsort()
        normal, known = order[kinds[order] == 0], order[kinds[order] > 0][::-1]
    pairs = zip((normal, known), divisors.get(scenario, (10, 10)), strict=True)
    return np.concatenate([rows[: int(len(rows) / divisor)] for rows, divisor in pairs])

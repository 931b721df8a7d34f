"""SPADE on ResNet-18 features of MVTec AD, with a fifth of each class's training rows labelled."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from experiments.contamination import embeddings, halves
from experiments.partial_labels import Task, aurocs, report, small_task
from experiments.study import Study


def run(study: Study) -> None:
    tasks = {"wine": small_task()} if study.quick else {}
    for name, x, truth in () if study.quick else embeddings(study, "MVTec*"):
        train, test = halves(truth, 0.2)
        tasks[name.removeprefix("MVTec-AD_")] = Task(x[train], truth[train], x[test], truth[test])
    results = pd.DataFrame({name: _mean_aurocs(study, task) for name, task in tasks.items()}).T
    results.loc["mean"] = results.mean()
    report(study, results)


def _mean_aurocs(study: Study, task: Task) -> pd.Series:
    runs = []
    for seed in study.seeds:
        rng = np.random.default_rng(seed)
        classes = (rng.permutation(np.flatnonzero(task.train_kinds == kind)) for kind in (0, 1))
        labels = task.showing(np.concatenate([rows[: -(-len(rows) // 5)] for rows in classes]))
        runs.append(aurocs(task, labels, seed))
    means = pd.DataFrame(runs).mean()
    means["GDE"] = roc_auc_score(
        task.test_kinds > 0, mv.GDE().fit(task.train).decision_function(task.test)
    )
    return means

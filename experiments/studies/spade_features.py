"""SPADE on ResNet-18 features of MVTec AD, with a fifth of each class's training rows labelled."""

from collections.abc import Iterator

import numpy as np

import mvad_jax as mv
from experiments import partial_labels as tasks
from experiments.contamination import embeddings, halves
from experiments.figures import dot_figure
from experiments.study import Study, summarise

SEEDS = 3


def run(study: Study) -> None:
    runs = study.runs(_runs(study))
    aurocs = summarise(runs, "set", columns="detector")
    study.table("auroc", aurocs)
    study.table("mean_auroc", summarise(runs, "detector"))
    study.figure("auroc", dot_figure(aurocs))


def _runs(study: Study) -> Iterator[dict]:
    for name, task in _tasks(study):
        unlabelled = {"GDE": mv.GDE().fit(task.train).decision_function(task.test)}
        for seed in study.seeds:
            rng = np.random.default_rng(seed)
            classes = (rng.permutation(np.flatnonzero(task.train_kinds == kind)) for kind in (0, 1))
            labels = task.showing(np.concatenate([rows[: -(-len(rows) // 5)] for rows in classes]))
            labels = tasks.quick_labels(task) if study.quick else labels
            scores = {"SPADE": tasks.spade_scores(task, labels, seed)}
            scores |= tasks.forest_scores(task, labels) | unlabelled
            yield from tasks.records(task, scores, set=name, seed=seed)


def _tasks(study: Study) -> Iterator[tuple[str, tasks.Task]]:
    if study.quick:
        yield "wine", tasks.small_task()
        return
    for name, x, truth in embeddings(study, "MVTec*"):
        train, test = halves(truth, 0.2)
        task = tasks.Task(x[train], truth[train], x[test], truth[test])
        yield name.removeprefix("MVTec-AD_"), task

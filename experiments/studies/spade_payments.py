"""SPADE on card payments: only the oldest are labelled, and the later half is the test."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from experiments import partial_labels as tasks
from experiments.figures import dot_figure
from experiments.study import Study, summarise

SEEDS = 3


def run(study: Study) -> None:
    aurocs = summarise(study.runs(_runs(study)), "labelled", columns="detector")
    study.table("auroc", aurocs)
    study.figure("auroc", dot_figure(aurocs))


def _runs(study: Study) -> Iterator[dict]:
    task = tasks.small_task() if study.quick else _by_time(study)
    for share in (0.5,) if study.quick else (0.05, 0.1, 0.2):
        oldest = np.arange(round(share * len(task.train)))
        labels = tasks.quick_labels(task) if study.quick else task.showing(oldest)
        labelled = f"oldest {share:.0%} ({(labels == 1).sum()} frauds)"
        forests = tasks.forest_scores(task, labels)
        for seed in study.seeds:
            scores = {"SPADE": tasks.spade_scores(task, labels, seed)} | forests
            yield from tasks.records(task, scores, labelled=labelled, seed=seed)


def _by_time(study: Study) -> tasks.Task:
    table = pd.read_csv(study.file("labelled/creditcard.csv.gz"))
    table = table.sort_values("Time", kind="stable").drop(columns="Time")
    fraud = table.pop("class").to_numpy()
    return tasks.Task.split(table.to_numpy(), fraud, np.arange(len(table)) < len(table) // 2)

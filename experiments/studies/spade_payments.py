"""SPADE on card payments: only the oldest are labelled, and the later half is the test."""

import numpy as np
import pandas as pd

from experiments.partial_labels import Task, aurocs, report, small_task
from experiments.study import Study


def run(study: Study) -> None:
    task = small_task() if study.quick else _by_time(study)
    records = {}
    for share in (0.5,) if study.quick else (0.05, 0.1, 0.2):
        labels = task.showing(np.arange(round(share * len(task.train))))
        runs = pd.DataFrame([aurocs(task, labels, seed) for seed in study.seeds])
        records[f"oldest {share:.0%} labelled ({(labels == 1).sum()} frauds)"] = runs.mean()
    report(study, pd.DataFrame(records).T)


def _by_time(study: Study) -> Task:
    table = pd.read_csv(study.data / "labelled" / "creditcard.csv.gz")
    table = table.sort_values("Time", kind="stable").drop(columns="Time")
    fraud = table.pop("class").to_numpy()
    return Task.split(table.to_numpy(), fraud, np.arange(len(table)) < len(table) // 2)

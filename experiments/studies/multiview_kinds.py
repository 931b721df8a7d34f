"""Each kind of outlier, against kNN on the joined views: two text sets and seven split tables."""

from collections.abc import Iterator

import pandas as pd

from experiments.study import Study, summarise
from experiments.views import EVEN_MIX, KINDS, UCI_TABLES, auroc_by_kind, load, task_for, with_gaps

# Some of these sets hold only a handful of outliers of a kind.
SEEDS = 6
SETS = ("webkb_203", "bbcsport", *UCI_TABLES)


def run(study: Study) -> None:
    runs = study.runs(_runs(study))
    pooled = runs[runs["set"].isin(UCI_TABLES)].assign(set="mean of the tables")
    for method, own in pd.concat([runs, pooled]).groupby("method"):
        measures = ["all", *KINDS, "with gaps"]
        study.table(method.lower(), summarise(own, ["set", "detector"], measures))
        study.figure(method.lower(), auroc_by_kind(own, "set", "detector", size=(3.8, 4.6)))


def _runs(study: Study) -> Iterator[dict]:
    for name in ["wine"] if study.quick else SETS:
        data = load(study, name)
        for method in ("CGAE", "MultiVAE"):
            for seed in study.seeds:
                task = task_for(method, data, EVEN_MIX, seed)
                run = {"method": method, "set": name, "seed": seed}
                gaps = {"with gaps": with_gaps(task, 0.3).measure(method)["all"]}
                yield run | {"detector": method} | task.measure(method) | gaps
                yield run | {"detector": "kNN"} | task.aurocs(task.knn_scores())

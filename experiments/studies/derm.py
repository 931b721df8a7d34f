"""DERM against its ablations and an isolation forest, each fitted on contaminated rows."""

import pandas as pd
from matplotlib.figure import Figure
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from experiments.study import Study
from experiments.tables import adbench

VARIANTS = {
    "DERM": {},
    "TERM": {"aggregation": "term"},
    "ERM": {"aggregation": "erm"},
    "one member": {"members": 1},
    "published form": {"dropout": 0, "jitter": 0, "loss_floor": 0},
}


def run(study: Study) -> None:
    records = []
    for name, x, truth in adbench(study):
        for seed in study.seeds:
            scores = {
                variant: mv.DERM(random_state=seed, **settings).fit(x).decision_scores_
                for variant, settings in VARIANTS.items()
            }
            scores["IsolationForest"] = -IsolationForest(random_state=seed).fit(x).score_samples(x)
            aurocs = {variant: roc_auc_score(truth, score) for variant, score in scores.items()}
            records.append({"set": name, "seed": seed, **aurocs})
    results = pd.DataFrame(records).set_index(["set", "seed"])
    by_set = results.groupby("set").mean()
    study.table("auroc_by_set", by_set)
    study.table("mean_auroc", results.groupby("seed").mean().agg(["mean", "std"]).T)

    figure = Figure(figsize=(9, 4.2), layout="constrained")
    for axes, rival in zip(figure.subplots(1, 2), ("ERM", "IsolationForest"), strict=True):
        axes.axline((0.5, 0.5), slope=1, color="0.8", zorder=0)
        axes.scatter(by_set[rival], by_set["DERM"], s=18)
        axes.set(xlabel=f"AUROC of {rival}", ylabel="AUROC of DERM", aspect="equal")
    study.figure("auroc_by_set", figure)

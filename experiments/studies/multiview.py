"""CGAE and MultiVAE on the literature's three sets: ranking, missing views, flags and diagnoses."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.study import Study
from experiments.views import KINDS, MIXES, Task, load, task_for, with_gaps

SETS = ("mfeat", "landuse21", "ngs")
GAP_SHARE = 0.3


def run(study: Study) -> None:
    records, diagnosed = [], []
    for name in ["wine"] if study.quick else SETS:
        data = load(study, name)
        for method in ("CGAE", "MultiVAE"):
            for seed, mix in enumerate(MIXES[:1] if study.quick else MIXES):
                task = task_for(method, data, mix, seed)
                found = task.fit(method).diagnose(task.rows(task.test))
                found = found.assign(
                    planted=task.kinds[task.test], set=name, method=method, seed=seed
                )
                diagnosed.append(found)
                record = task.aurocs(found["score"]) | {
                    "kNN": task.aurocs(task.knn_scores())["all"]
                }
                records.append({"method": method, "set": name} | record | missing(method, task))
    results = pd.DataFrame(records).groupby(["method", "set"], sort=False).mean().sort_index()
    results["lost"] = results["all"] - results["with gaps"]
    study.table("auroc", results[["all", *KINDS, "kNN"]])
    study.table("missing_views", results[["all", "with gaps", "lost", "gap rows in top 5%"]])

    rows = pd.concat(diagnosed)
    by_set = [rows["method"], rows["set"], rows["planted"]]
    study.table("share_flagged", rows["is_anomaly"].groupby(by_set).mean().unstack())
    named = (rows["kind"] == rows["planted"]).groupby(by_set).mean().unstack()
    study.table("share_of_kinds_named", named[list(KINDS)])
    study.figure("sorted_scores", sorted_scores(rows.query("method == 'CGAE' and seed == 0")))


def missing(method: str, task: Task) -> dict[str, float]:
    """Fit and rank with gaps. A gap is harmless if at most 5% of its rows reach the top 5%."""
    task = with_gaps(task, GAP_SHARE)
    scores, normal = task.scores(method), task.kinds[task.test] == "normal"
    gap = np.isnan(np.hstack(task.rows(task.test))).any(1)
    high = scores > np.quantile(scores[normal], 0.95)
    return {
        "with gaps": task.aurocs(scores)["all"],
        "gap rows in top 5%": high[normal & gap].mean(),
    }


def sorted_scores(rows: pd.DataFrame) -> Figure:
    sets = rows.groupby("set", sort=False)
    figure = Figure(figsize=(4 * len(sets), 3.4), layout="constrained")
    for axes, (name, group) in zip(
        figure.subplots(1, len(sets), squeeze=False)[0], sets, strict=True
    ):
        group = group.sort_values("score", ignore_index=True)
        for kind, color in zip(("normal", *KINDS), ("0.75", "C0", "C1", "C2"), strict=True):
            chosen = group[group["planted"] == kind]
            axes.vlines(chosen.index, 0, chosen["score"], color, label=kind, lw=250 / len(group))
        axes.set(title=name, xlabel="Rows by rank", ylabel="CGAE's score")
    for line in figure.axes[0].legend().get_lines():
        line.set_linewidth(4)
    return figure

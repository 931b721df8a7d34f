"""CGAE and MultiVAE on the literature's three sets: ranking, missing views, flags and diagnoses."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.figures import legend, panels
from experiments.study import Study, summarise
from experiments.views import KINDS, MIXES, Task, load, task_for, with_gaps

SEEDS = len(MIXES)
"""Each seed takes the next mix."""
SETS = ("mfeat", "landuse21", "ngs")
GAP_SHARE = 0.3


def run(study: Study) -> None:
    runs, keys = study.runs(_runs(study)), ["method", "set"]
    study.table("auroc", summarise(runs, keys, ["all", *KINDS, "kNN"]))
    study.table("missing_views", summarise(runs, keys, ["all", "with gaps", "gap rows in top 5%"]))
    for share in ("flagged", "named"):
        study.table(f"share_{share}", summarise(runs, keys, list(runs.filter(like=share))))


def _runs(study: Study) -> Iterator[dict]:
    pictured = {}
    for name in ["wine"] if study.quick else SETS:
        data = load(study, name)
        for method in ("CGAE", "MultiVAE"):
            for seed in study.seeds:
                task = task_for(method, data, MIXES[seed % len(MIXES)], seed)
                rows = task.fit(method).diagnose(task.rows(task.test))
                rows["planted"] = task.kinds[task.test]
                pictured.setdefault(name, rows)
                run = {"method": method, "set": name, "seed": seed} | task.aurocs(rows["score"])
                run["kNN"] = task.aurocs(task.knn_scores())["all"]
                yield run | missing(method, task) | verdicts(rows)
    study.figure("sorted_scores", sorted_scores(pictured))


def verdicts(rows: pd.DataFrame) -> dict[str, float]:
    """The share of each planted kind that is flagged, and that is given its own name."""
    planted = {kind: rows[rows["planted"] == kind] for kind in (*KINDS, "normal")}
    flagged = {f"{kind} flagged": group["is_anomaly"].mean() for kind, group in planted.items()}
    return flagged | {f"{kind} named": (planted[kind]["kind"] == kind).mean() for kind in KINDS}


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


def sorted_scores(sets: dict[str, pd.DataFrame]) -> Figure:
    """A bar for each row, so that no kind can hide another. Below, the top fifth enlarged."""
    figure, axes = panels(len(sets), 2, size=(4.4, 2.8))
    colours = dict(zip(("normal", *KINDS), ("0.8", "C0", "C1", "C2"), strict=True))
    for place, (name, rows) in enumerate(sets.items()):
        rows = rows.sort_values("score", ignore_index=True)
        parts = {name: rows, f"{name}, top fifth": rows.tail(len(rows) // 5)}
        for panel, (title, part) in zip(axes[place :: len(sets)], parts.items(), strict=True):
            for kind, colour in colours.items():
                chosen = part[part["planted"] == kind]
                panel.bar(chosen.index, chosen["score"], 1, color=colour, label=kind, snap=False)
            panel.set(title=title, xlabel="rows by rank", ylabel="CGAE's score")
    legend(figure)
    return figure

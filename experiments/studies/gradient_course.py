"""Weights of normal and anomalous rows in real training runs, and their course over the epochs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from experiments.derm_forms import FORMS, forms
from experiments.figures import curves, legend, panels
from experiments.study import Study, summarise
from experiments.tables import Labelled, adbench

SEEDS = 2
AGGREGATIONS = ("derm", ("term", -1), ("term", -10), "erm")
EPOCHS = 40


def run(study: Study) -> None:
    course = study.runs(_runs(study))
    odd = course[course["group"] == "anomalous"]
    last = odd[odd["epoch"] == odd["epoch"].max()]
    study.table("anomalous_weight", summarise(last, ["form", "set"], "mean", "run"))
    study.table("anomalous_pull", summarise(last, ["form", "set"], "pull", "run"))
    study.table("auroc", summarise(last, ["form", "set"], "AUROC", "run"))

    weights = summarise(odd, ["form", "set", "epoch"], "mean", "run")
    sets = course["set"].unique()
    figure, axes = panels(len(sets), len(FORMS), size=(4, 3.2), sharex=True, sharey=True)
    places = ((form, name) for form in FORMS for name in sets)
    for panel, (form, name) in zip(axes, places, strict=True):
        title = f"{name}, {form} form"
        curves(
            panel, weights.part(form).part(name), False, title=title, xlabel="epoch", ylim=(0, None)
        )
        panel.label_outer()
    figure.supylabel("an anomaly's mean weight, where an average row's is 1", fontsize="medium")
    legend(figure)
    study.figure("course", figure)


def _runs(study: Study) -> Iterator[dict]:
    tables = [*adbench(study, "vowels", "pendigits")]
    for name, x, truth in tables if study.quick else [_synthetic(), *tables]:
        by_row = {}
        for form, detector in forms(study, EPOCHS).items():
            analysis = mv.gradient_analysis(
                x, truth, AGGREGATIONS, seeds=study.seeds, detector=detector
            )
            by_row[form] = analysis.by_row().query("seed == 0")
            for key, course in analysis.course.groupby(["run", "seed"], sort=False):
                auroc = roc_auc_score(truth, analysis.fits[key].decision_scores_)
                yield from course.assign(set=name, form=form, AUROC=auroc).to_dict("records")
        study.figure(f"rows_{name}", _row_figure(name, by_row))


def _synthetic(rows: int = 2000, anomalies: int = 100) -> Labelled:
    """Rows near a 3-dimensional subspace of 12 columns; anomalies have the same spread off it."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, 12)) + rng.normal(0, 0.1, (rows, 12))
    truth = rng.permutation(rows) < anomalies
    x[truth] = rng.normal(size=(anomalies, 12)) * x.std(0)
    return Labelled("synthetic", x, truth.astype(int))


def _row_figure(name: str, by_row: dict[str, pd.DataFrame]) -> Figure:
    runs = pd.concat(by_row, names=["form"]).query("run != 'ERM'")
    places = runs.groupby(["form", "run"], sort=False)
    figure, axes = panels(len(AGGREGATIONS) - 1, len(by_row), (4, 3), sharex=True, sharey=True)
    for panel, ((form, run), rows) in zip(axes, places, strict=True):
        for group, colour, size in (("normal", "0.7", 3), ("anomalous", "C3", 8)):
            chosen = rows[rows["group"] == group]
            panel.scatter(chosen["row"], chosen["weight"].clip(1e-3), size, colour, label=group)
        panel.axhline(1, color="black", lw=0.8, label="every row under ERM")
        panel.set(title=f"{run}, {form} form", xlabel="row", ylabel="weight", yscale="log")
        panel.label_outer()
    figure.suptitle(f"{name}: weights in the last epoch; those under 0.001 are drawn there")
    legend(figure)
    return figure

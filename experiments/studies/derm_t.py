"""Mean AUROC against t. Adam cancels DERM's t on log R, so R itself is trained on too."""

import warnings
from collections.abc import Iterator

from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from experiments.derm_forms import FORMS, forms
from experiments.figures import curves, legend, panels
from experiments.study import Study, summarise
from experiments.tables import adbench

SEEDS = 2
SETS = (
    *("annthyroid", "breastw", "cardio", "Ionosphere", "letter", "mammography"),
    *("pendigits", "satellite", "satimage-2", "shuttle", "thyroid", "vowels"),
)
POWERS, TILTS = (0.1, 1, 10), (0.01, 0.1, 0.3, 1, 3, 10, 30)
AGGREGATIONS = {
    "DERM on log R": ("derm", POWERS),
    "DERM on R": (mv.losses.derm, POWERS),
    "TERM at -t": ("term", [-tilt for tilt in TILTS]),
}


def run(study: Study) -> None:
    runs = study.runs(_runs(study))
    aurocs = summarise(runs.sort_values(["form", "t"]), ["form", "t"], columns="aggregation")
    study.table("mean_auroc", aurocs)
    by_set = runs.pivot_table("AUROC", ["form", "set"], ["aggregation", "t"])
    study.table("auroc_by_set", by_set)
    # An upper bound for TERM: it takes the labels to choose a tilt for each set.
    best = by_set.T.groupby("aggregation").max().T
    study.table("best_t_for_each_set", best.groupby("form").mean())
    study.table("diverged", runs.pivot_table("diverged", ["form", "t"], "aggregation", "sum"))

    figure, axes = panels(len(FORMS), size=(4.6, 4), sharey=True)
    for panel, form in zip(axes, FORMS, strict=True):
        curves(panel, aurocs.part(form), title=f"{form} form", xlabel="t", xscale="log")
        panel.set_xticks(TILTS, map(str, TILTS))
    axes[0].set(ylabel="mean AUROC")
    legend(figure)
    study.figure("mean_auroc", figure)


def _runs(study: Study) -> Iterator[dict]:
    """A fit that diverges ranks nothing, and counts as chance."""
    for name, x, truth in adbench(study, *SETS):
        for form, detector in forms(study).items():
            for label in list(AGGREGATIONS)[: 1 if study.quick else None]:
                aggregation, values = AGGREGATIONS[label]
                grid = {"aggregation": [aggregation], "t": values, "random_state": study.seeds}
                with warnings.catch_warnings(action="ignore", category=mv.DataWarning):
                    fits = mv.sweep(detector, x, grid)
                for t, seed, fit in fits[["t", "random_state", "detector"]].to_numpy():
                    auroc = 0.5 if fit is None else roc_auc_score(truth, fit.decision_scores_)
                    run = {"set": name, "form": form, "aggregation": label, "t": abs(t)}
                    yield run | {"seed": seed, "AUROC": auroc, "diverged": fit is None}

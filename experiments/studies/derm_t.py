"""Mean AUROC against t. Adam cancels DERM's t on log R, so R itself is trained on too."""

import warnings
from collections.abc import Iterator

from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from experiments.derm_forms import FORMS, forms
from experiments.figures import curves, legend, panels
from experiments.study import Study, summarise
from experiments.tables import adbench

SEEDS = 3
SETS = (
    *("annthyroid", "breastw", "cardio", "Ionosphere", "letter", "mammography"),
    *("pendigits", "satellite", "satimage-2", "shuttle", "thyroid", "vowels"),
)
SIZES = (0.1, 1, 3, 10, 30)
# Each aggregation, and the sign of its t.
AGGREGATIONS = {
    "DERM on log R": ("derm", 1),
    "DERM on R": (mv.losses.derm, 1),
    "TERM at -t": ("term", -1),
}


def run(study: Study) -> None:
    runs = study.runs(_runs(study))
    aurocs = summarise(runs, ["form", "t"], columns="aggregation")
    study.table("mean_auroc", aurocs)
    study.table("diverged", runs.pivot_table("diverged", ["form", "t"], "aggregation", "sum"))

    figure, axes = panels(len(FORMS), size=(4.6, 4), sharey=True)
    for panel, form in zip(axes, FORMS, strict=True):
        curves(panel, aurocs.part(form), title=f"{form} form", xlabel="t", xscale="log")
        panel.set_xticks(SIZES, map(str, SIZES))
    axes[0].set(ylabel="mean AUROC")
    legend(figure)
    study.figure("mean_auroc", figure)


def _runs(study: Study) -> Iterator[dict]:
    """A fit that diverges ranks nothing, and counts as chance."""
    for name, x, truth in adbench(study, *SETS):
        for form, settings in forms(study).items():
            for label in list(AGGREGATIONS)[: 1 if study.quick else None]:
                aggregation, sign = AGGREGATIONS[label]
                detector = mv.DERM(aggregation=aggregation, **settings)
                grid = {"t": [sign * size for size in SIZES], "random_state": study.seeds}
                with warnings.catch_warnings(action="ignore", category=mv.DataWarning):
                    fits = mv.sweep(detector, x, grid)
                for t, seed, fit in fits[["t", "random_state", "detector"]].to_numpy():
                    auroc = 0.5 if fit is None else roc_auc_score(truth, fit.decision_scores_)
                    run = {"set": name, "form": form, "aggregation": label, "t": abs(t)}
                    yield run | {"seed": seed, "AUROC": auroc, "diverged": fit is None}

"""How CGAE responds to its code size, to alpha and beta, and to the share of outliers."""

from collections.abc import Iterator

from experiments.figures import curves, legend, panels
from experiments.study import Study, summarise
from experiments.views import EVEN_MIX, KINDS, load, task_for

SEEDS = 2
SETS = ("landuse21", "ngs")
_PERCENT = "percent of outliers"
SWEEPS = {
    "alpha (cross_weight)": {weight: {"cross_weight": weight} for weight in (0.1, 1, 10)},
    "beta (alignment_weight)": {weight: {"alignment_weight": weight} for weight in (0.04, 0.4, 4)},
    "code size": {size: {"hidden": (64, size)} for size in (2, 4, 16, 64)},
    _PERCENT: {percent: {} for percent in (6, 15, 30, 45)},
}


def run(study: Study) -> None:
    runs = study.runs(_runs(study))
    study.table("auroc", summarise(runs, ["set", "setting", "value"], ["all", *KINDS]))

    settings = runs.groupby("setting", sort=False)
    figure, axes = panels(len(settings), size=(3.2, 3.6), sharey=True)
    for panel, (setting, own) in zip(axes, settings, strict=True):
        scale = "linear" if setting == _PERCENT else "log"
        curves(panel, summarise(own, "value", "all", "set"), xlabel=setting, xscale=scale)
        panel.set_xticks(list(SWEEPS[setting]), map(str, SWEEPS[setting]))
        panel.minorticks_off()
    axes[0].set(ylabel="AUROC")
    legend(figure)
    study.figure("auroc", figure)


def _runs(study: Study) -> Iterator[dict]:
    for name in ["wine"] if study.quick else SETS:
        data = load(study, name)
        for setting in list(SWEEPS)[: 1 if study.quick else None]:
            for value, settings in SWEEPS[setting].items():
                mix = (value / 3,) * 3 if setting == _PERCENT else EVEN_MIX
                for seed in study.seeds:
                    run = {"set": name, "setting": setting, "value": value, "seed": seed}
                    yield run | task_for("CGAE", data, mix, seed).measure("CGAE", **settings)

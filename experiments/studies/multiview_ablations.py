"""What each part of CGAE and MultiVAE is worth, and how they respond to their main settings."""

import pandas as pd
from matplotlib.figure import Figure

from experiments.study import Study
from experiments.views import EVEN_MIX, load, task_for

SETS = ("landuse21", "ngs")
_PLAIN = {"balance_views": False, "components": None, "input_noise": 0, "scoring": "loss"}
VARIANTS = {
    "CGAE": {
        "default": {},
        "separate latent spaces": {"latent_spaces": "separate"},
        "no own reconstruction": {"reconstruction_weight": 0},
        "no cross-reconstruction": {"cross_weight": 0},
        "no alignment": {"alignment_weight": 0},
        "no isolation": {"score_weights": {"isolation": 0}},
        "squared error": {"loss": "squared"},
        "DERM": {"aggregation": "derm"},
        "loss as score": {"scoring": "loss"},
        "published form": _PLAIN
        | {"latent_spaces": "separate", "reconstruction_weight": 1, "code_noise": 0},
    },
    "MultiVAE": {
        "default": {},
        "no own reconstruction": {"reconstruction_weight": 0},
        "loss as score": {"scoring": "loss"},
        "published form": _PLAIN | {"reconstruction_weight": 0, "kl_weight": 1},
    },
}
SWEEPS = {
    "code size": {size: {"hidden": (64, size)} for size in (4, 16, 64)},
    "cross_weight": {weight: {"cross_weight": weight} for weight in (0.1, 1, 10)},
    "alignment_weight": {weight: {"alignment_weight": weight} for weight in (0.04, 0.4, 4)},
}
PERCENTS = (3, 15, 30, 45)


def run(study: Study) -> None:
    sets = {name: load(study, name) for name in (["wine"] if study.quick else SETS)}

    def auroc(
        method: str, name: str, mix: tuple[float, ...] = EVEN_MIX, **settings: object
    ) -> float:
        tasks = [task_for(method, sets[name], mix, seed) for seed in study.seeds[:2]]
        return sum(task.aurocs(task.scores(method, **settings))["all"] for task in tasks) / len(
            tasks
        )

    def by_set(method: str, settings: dict) -> dict[str, float]:
        return {name: auroc(method, name, **settings) for name in sets}

    # A quick run keeps to settings that need no new compiling.
    variants = (
        {"CGAE": {"default": {}, "no alignment": {"alignment_weight": 0}}}
        if study.quick
        else VARIANTS
    )
    rows = {
        (method, variant): by_set(method, settings)
        for method, options in variants.items()
        for variant, settings in options.items()
    }
    study.table("variants", pd.DataFrame(rows).T)

    curves = {
        f"CGAE: {label}": pd.DataFrame({x: by_set("CGAE", s) for x, s in sweep.items()}).T
        for label, sweep in SWEEPS.items()
        if not (study.quick and label == "code size")
    }
    mixes = {percent: {"mix": (percent / 3,) * 3} for percent in PERCENTS}
    curves["CGAE: percent of outliers"] = pd.DataFrame(
        {x: by_set("CGAE", s) for x, s in mixes.items()}
    ).T
    if not study.quick:
        sets = {"pima": load(study, "pima")}
        curve = {x: by_set("MultiVAE", s) for x, s in mixes.items()}
        curves["MultiVAE: percent of outliers"] = pd.DataFrame(curve).T
    study.table("sweeps", pd.concat(curves))

    figure = Figure(figsize=(3 * len(curves), 3.2), layout="constrained")
    for axes, (label, curve) in zip(
        figure.subplots(1, len(curves), sharey=True), curves.items(), strict=True
    ):
        axes.plot([f"{x:g}" for x in curve.index], curve, "o-", label=list(curve.columns))
        axes.set(xlabel=label)
        axes.legend()
    figure.axes[0].set(ylabel="AUROC")
    study.figure("sweeps", figure)

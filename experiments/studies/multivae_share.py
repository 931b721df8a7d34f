"""MultiVAE on Pima as the share of outliers grows, trained with and without them."""

from collections.abc import Iterator

from experiments.figures import curves, legend, panels
from experiments.study import Study, summarise
from experiments.views import load, task_for

SEEDS = 6
PERCENTS = (6, 15, 30, 45)


def run(study: Study) -> None:
    aurocs = summarise(study.runs(_runs(study)), "percent", "all", "detector")
    study.table("auroc", aurocs)
    figure, (axes,) = panels(size=(6, 4.4))
    curves(axes, aurocs, xlabel="percent of outliers", ylabel="AUROC", xticks=PERCENTS)
    legend(figure, 2)
    study.figure("auroc", figure)


def _runs(study: Study) -> Iterator[dict]:
    data = load(study, "pima")
    for percent in PERCENTS[1:2] if study.quick else PERCENTS:
        for seed in study.seeds:
            clean = task_for("MultiVAE", data, (percent / 3,) * 3, seed)
            tasks = {"clean": clean, "contaminated": clean._replace(train=~clean.test)}
            for training, task in tasks.items():
                scores = {"MultiVAE": task.scores("MultiVAE"), "kNN": task.knn_scores()}
                for name, score in scores.items():
                    run = {"percent": percent, "detector": f"{name}, {training}", "seed": seed}
                    yield run | task.aurocs(score)

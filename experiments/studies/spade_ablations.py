"""What each part of SPADE is worth when the test holds a kind of anomaly that has no labels."""

from collections.abc import Iterator

from experiments import partial_labels as tasks
from experiments.figures import dots, legend, panels
from experiments.study import Study, summarise

SEEDS = 3
_PREDICTOR = {"one_class_weight": 0}
VARIANTS = {
    "default": {},
    "no pseudo-labels": {"alpha": 0},
    "no veto": {"veto": 0},
    "no reconstruction": {"beta": 0},
    "predictor's score alone": _PREDICTOR,
    "that, with no pseudo-labels": _PREDICTOR | {"alpha": 0},
    "members' score alone": {"one_class_weight": 1},
    "no cap on pseudo-anomalies": {"most_pseudo_anomalies": 1},
    "members not refined": {"refine_members": False},
    "one member": {"members": 1},
    "members see the code alone": {"members_see": "code"},
}
MEASURES = ["all anomalies", "known kinds", "new kinds"]


def run(study: Study) -> None:
    runs = study.runs(_runs(study)).rename(columns={"AUROC": MEASURES[0]})
    aurocs = summarise(runs, ["set", "detector"], MEASURES)
    study.table("auroc", aurocs)

    sets = runs["set"].unique()
    figure, axes = panels(len(sets), size=(5.2, 5.2), sharey=True)
    for panel, name in zip(axes, sets, strict=True):
        dots(panel, aurocs.part(name), title=name, xlabel="AUROC")
    legend(figure)
    study.figure("auroc", figure)


def _runs(study: Study) -> Iterator[dict]:
    for seed in study.seeds:
        for name, task in tasks.labelled_tables(study, seed).items():
            labels = tasks.scenario_labels(task, "new types", seed)
            labels = tasks.quick_labels(task) if study.quick else labels
            scores = {
                variant: tasks.spade_scores(task, labels, seed, **VARIANTS[variant])
                for variant in list(VARIANTS)[: 2 if study.quick else None]
            }
            yield from tasks.records(task, scores, set=name, seed=seed)

"""SPADE on thyroid and covertype, under four ways in which labels misrepresent the data."""

from collections.abc import Iterator

from experiments import partial_labels as tasks
from experiments.figures import dot_figure
from experiments.study import Study, summarise

SEEDS = 3


def run(study: Study) -> None:
    aurocs = summarise(study.runs(_runs(study)), ["set", "labels"], columns="detector")
    study.table("auroc", aurocs)
    study.figure("auroc", dot_figure(aurocs))


def _runs(study: Study) -> Iterator[dict]:
    for seed in study.seeds:
        for name, task in tasks.labelled_tables(study, seed).items():
            for scenario in ["positive only"] if study.quick else tasks.SCENARIOS:
                labels = tasks.scenario_labels(task, scenario, seed)
                scores = {"SPADE": tasks.spade_scores(task, labels, seed)}
                if not study.quick:
                    published = _published(task.train.shape[1])
                    scores["published form"] = tasks.spade_scores(task, labels, seed, **published)
                scores |= tasks.forest_scores(task, labels)
                yield from tasks.records(task, scores, set=name, labels=scenario, seed=seed)


def _published(columns: int) -> dict[str, object]:
    return {
        "hidden": (columns // 2,) * 2,
        "members_see": "code",
        "refine_members": False,
        "most_pseudo_anomalies": 1,
        "one_class_weight": 0,
        "balanced": False,
        "knee": None,
        "flag_step": None,
    }

"""SPADE on thyroid and covertype, under four ways in which labels misrepresent the data."""

from collections.abc import Iterator

import mvad_jax as mv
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
                    published = mv.SPADE.published(random_state=seed).fit(task.train, labels)
                    scores["published form"] = published.decision_function(task.test)
                scores |= tasks.forest_scores(task, labels)
                yield from tasks.records(task, scores, set=name, labels=scenario, seed=seed)

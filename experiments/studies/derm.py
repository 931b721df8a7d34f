"""What DERM and collaboration are each worth, in both forms, fitted on contaminated rows."""

from collections.abc import Iterator

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from experiments.derm_forms import FORMS, forms
from experiments.figures import dots, legend, panels, versus
from experiments.study import Study, summarise
from experiments.tables import adbench

SEEDS = 3


def run(study: Study) -> None:
    runs = study.runs(_runs(study))
    means = summarise(runs, "detector", columns="form")
    by_set = summarise(runs, ["form", "set"], columns="detector")
    study.table("auroc_by_set", by_set)
    study.table("mean_auroc", means)

    figure, (first, *others) = panels(3, size=(4.4, 4.2))
    dots(first, means, xlabel="mean AUROC")
    for axes, rival in zip(others, ("ERM", "IsolationForest"), strict=True):
        for form in FORMS:
            versus(axes, by_set.part(form).mean, rival, "DERM", form)
    legend(figure, title="form")
    study.figure("auroc", figure)


def _runs(study: Study) -> Iterator[dict]:
    for name, x, truth in adbench(study):
        forests = [-IsolationForest(random_state=s).fit(x).score_samples(x) for s in study.seeds]
        for form, template in forms(study).items():
            scores = _variants(study, x, template) | {"IsolationForest": forests}
            for detector, by_seed in scores.items():
                for seed in study.seeds:
                    run = {"set": name, "form": form, "detector": detector, "seed": seed}
                    yield run | {"AUROC": roc_auc_score(truth, by_seed[seed])}


def _variants(study: Study, x: np.ndarray, form: mv.DERM) -> dict[str, np.ndarray]:
    """Each variant's scores, as `(seeds, rows)`."""

    def scores(seeds: range, **settings: object) -> np.ndarray:
        detectors = (form.copy(random_state=seed, **settings) for seed in seeds)
        return np.stack([detector.fit(x).decision_scores_ for detector in detectors])

    alone = scores(range(len(study.seeds) + 1), members=1)
    return {
        "DERM": scores(study.seeds),
        "DERM, two trained apart": (alone[:-1] + alone[1:]) / 2,
        "DERM, one member": alone,
        "TERM": scores(study.seeds, aggregation="term"),
        "ERM": scores(study.seeds, aggregation="erm"),
    }

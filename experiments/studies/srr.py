"""SRR over a GDE against the GDE alone, with up to 10% anomalies among the training rows."""

from collections.abc import Iterator

from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from experiments.contamination import embeddings, halves
from experiments.figures import panels, versus
from experiments.study import Study, summarise
from experiments.tables import adbench

SEEDS = 3
DETECTORS = {"GDE": mv.GDE, "SRR": mv.SRR}


def run(study: Study) -> None:
    runs = study.runs(_runs(study))
    by_set = summarise(runs, ["suite", "set"], columns="detector")
    study.table("auroc_by_set", by_set)
    study.table("mean_auroc", summarise(runs, "suite", columns="detector"))

    figure, (axes,) = panels(size=(5, 4.6))
    for suite, sets in by_set.mean.groupby("suite"):
        versus(axes, sets, "GDE", "SRR", suite)
    axes.legend()
    study.figure("auroc_by_set", figure)


def _runs(study: Study) -> Iterator[dict]:
    usable = (t for t in adbench(study) if t.x.shape[1] < 500 and t.truth.mean() > 0.02)
    suites = {"ADBench": usable} | ({} if study.quick else {"MVTec": embeddings(study, "MVTec*")})
    for suite, sets in suites.items():
        for name, x, truth in sets:
            train, test = halves(truth, 0.1)
            for seed in study.seeds:
                for label, build in DETECTORS.items():
                    scores = build(random_state=seed).fit(x[train]).decision_function(x[test])
                    run = {"suite": suite, "set": name, "detector": label, "seed": seed}
                    yield run | {"AUROC": roc_auc_score(truth[test], scores)}

"""SRR over a GDE against the GDE alone, with up to 10% anomalies among the training rows."""

from collections.abc import Iterable

import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from experiments.contamination import embeddings, halves
from experiments.study import Study
from experiments.tables import Labelled, adbench

DETECTORS = {"GDE": mv.GDE, "SRR": mv.SRR}


def run(study: Study) -> None:
    usable = (t for t in adbench(study) if t.x.shape[1] < 500 and t.truth.mean() > 0.02)
    suites = {"ADBench": usable} | ({} if study.quick else {"MVTec": embeddings(study, "MVTec*")})
    results = pd.concat(
        {name: _aurocs(study, sets) for name, sets in suites.items()}, names=["suite"]
    )
    by_set = results.groupby(["suite", "set"]).mean()
    study.table("auroc_by_set", by_set)
    study.table("mean_auroc", results.groupby(["suite", "seed"]).mean())

    figure = Figure(figsize=(5, 4.6), layout="constrained")
    axes = figure.subplots()
    axes.axline((0.5, 0.5), slope=1, color="0.8", zorder=0)
    for suite, sets in by_set.groupby("suite"):
        axes.scatter(sets["GDE"], sets["SRR"], s=18, label=suite)
    axes.set(xlabel="AUROC of the GDE alone", ylabel="AUROC of SRR", aspect="equal")
    axes.legend()
    study.figure("auroc_by_set", figure)


def _aurocs(study: Study, sets: Iterable[Labelled]) -> pd.DataFrame:
    records = []
    for name, x, truth in sets:
        train, test = halves(truth, 0.1)
        for seed in study.seeds:
            record = {"set": name, "seed": seed}
            for label, build in DETECTORS.items():
                scores = build(random_state=seed).fit(x[train]).decision_function(x[test])
                record[label] = roc_auc_score(truth[test], scores)
            records.append(record)
    return pd.DataFrame(records).set_index(["set", "seed"])

"""AutoDetector beside its peers, fitted on contaminated rows and on clean ones."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import mvad_jax as mv
from experiments.contamination import halves
from experiments.figures import panels, versus
from experiments.study import Study
from experiments.tables import Labelled, adbench, oddbench

SEEDS = 1
OURS = "AutoDetector"
TASK = ["suite", "training"]
Peer = Callable[[np.ndarray, np.ndarray, int], np.ndarray]


def forest(train: np.ndarray, test: np.ndarray, seed: int) -> np.ndarray:
    return -IsolationForest(random_state=seed).fit(train).score_samples(test)


def knn(train: np.ndarray, test: np.ndarray, seed: int) -> np.ndarray:
    scaler = StandardScaler().fit(train)
    index = NearestNeighbors(n_neighbors=5).fit(scaler.transform(train))
    return index.kneighbors(None if test is train else scaler.transform(test))[0][:, -1]


def ecod(train: np.ndarray, test: np.ndarray, seed: int) -> np.ndarray:
    from pyod.models.ecod import ECOD

    fitted = ECOD().fit(train)
    return fitted.decision_scores_ if test is train else fitted.decision_function(test)


def peers(study: Study, seed: int) -> dict[str, Peer]:
    """kNN and ECOD draw nothing, so they run once."""
    once: dict[str, Peer] = {"kNN": knn} | ({} if study.quick else {"ECOD": ecod})
    return {"IsolationForest": forest} | ({} if seed else once)


def measures(study: Study, table: Labelled, clean: bool) -> Iterator[dict[str, object]]:
    train, test, truth = table.x, table.x, table.truth
    if clean:
        train_rows = halves(table.truth, 0).train
        test_rows = np.delete(np.arange(len(table.x)), train_rows)
        train, test, truth = table.x[train_rows], table.x[test_rows], table.truth[test_rows]
    for seed in study.seeds:
        ours = mv.AutoDetector(contamination=0 if clean else "auto", random_state=seed).fit(train)
        scores = {OURS: ours.decision_function(test)}
        scores |= {name: peer(train, test, seed) for name, peer in peers(study, seed).items()}
        for name, score in scores.items():
            flags = score > (ours.threshold_ if name == OURS else np.quantile(score, 0.9))
            yield {
                "method": name,
                "seed": seed,
                "AUROC": roc_auc_score(truth, score),
                "AP": average_precision_score(truth, score),
                "F1": f1_score(truth, flags),
                "precision": truth[flags].mean() if flags.any() else np.nan,
                "flagged": flags.mean(),
            }


def lead(differences: pd.Series) -> pd.Series:
    """The mean over sets, with a 95% bootstrap interval."""
    draws = np.random.default_rng(0).choice(differences, (10_000, len(differences))).mean(1)
    low, high = np.quantile(draws, [0.025, 0.975])
    return pd.Series({"lead": differences.mean(), "low": low, "high": high})


def run(study: Study) -> None:
    both = "contaminated", "clean"
    results = study.runs(
        {"suite": suite, "training": training, "set": table.name, **found}
        for suite, tables, trainings in (
            ("ADBench", adbench(study), both),
            ("OddBench", oddbench(study), both),
            ("Further sets", oddbench(study, "broad"), both[:1]),
        )
        # Tables of one width share their compiled code.
        for table in sorted(tables, key=lambda table: table.x.shape[1])
        for training in trainings
        for found in measures(study, table, training == "clean")
    )
    by_set = results.groupby([*TASK, "set", "method"]).mean().drop(columns="seed")
    study.table("by_set", by_set[["AUROC", "AP"]].unstack())
    study.table("means", by_set.groupby([*TASK, "method"]).mean())
    ours = results[results["method"] == OURS]
    study.table("auroc_by_seed", ours.pivot_table("AUROC", TASK, "seed"))
    aurocs = by_set["AUROC"].unstack()
    leads = aurocs.drop(columns=OURS).rsub(aurocs[OURS], axis=0).stack().dropna()
    study.table("auroc_lead", leads.groupby([*TASK, "method"]).apply(lead).unstack())

    tasks = aurocs.groupby(TASK)
    figure, axes = panels(len(tasks), size=(3.6, 3.8))
    for panel, (task, sets) in zip(axes, tasks, strict=True):
        versus(panel, sets, sets.drop(columns=OURS).mean().idxmax(), OURS)
        panel.set(title=", ".join(task))
    study.figure("auroc_by_set", figure)

"""RDA finding other digits among MNIST's fours, by itself and along a path of lambdas."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.ensemble import IsolationForest
from sklearn.metrics import f1_score, precision_recall_curve, roc_auc_score

import mvad_jax as mv
from experiments.images import flat, image_sets
from experiments.study import Study

VARIANTS = {
    "RDA": {},
    "without trim": {"trim": False},
    "without relative": {"relative": False},
    "paper's network and score": {"tied": True, "trim": False, "relative": False},
}

_MULTIPLES = np.array([0.25, 0.5, 0.75, 1, 1.25, 1.5, 4])


def run(study: Study) -> None:
    images, truth = _fours(study)
    records = []
    for seed in study.seeds:
        for variant in list(VARIANTS)[: 1 if study.quick else None]:
            detector = mv.RDA(random_state=seed, **VARIANTS[variant]).fit(images)
            if not records:
                automatic = detector.lambda_
            measures = _measures(truth, detector.decision_scores_, detector.labels_)
            records.append({"detector": variant, "seed": seed, **measures})
        forest = IsolationForest(random_state=seed).fit(flat(images))
        scores, flags = -forest.score_samples(flat(images)), forest.predict(flat(images)) < 0
        records.append(
            {"detector": "IsolationForest", "seed": seed, **_measures(truth, scores, flags)}
        )
    results = pd.DataFrame(records).set_index(["detector", "seed"])
    study.table("by_seed", results)
    study.table("means", results.groupby("detector", sort=False).mean())

    path = pd.DataFrame(
        {"lambda": d.lambda_, "rounds": d.rounds_} | _measures(truth, d.decision_scores_, d.labels_)
        for d in mv.RDA().fit_path(images, automatic * _MULTIPLES)
    ).set_index("lambda")
    study.table("path", path)

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    path[["best F1", "F1 of its flags"]].plot(ax=left, marker="o", ylim=(0, 1))
    left.axvline(automatic, color="0.6", linestyle=":", label="automatic lambda")
    left.legend()
    path["rounds"].plot(
        ax=right, marker="o", ylim=(0, mv.RDA().rounds), ylabel="rounds to converge"
    )
    study.figure("path", figure)


def _fours(study: Study) -> tuple[np.ndarray, np.ndarray]:
    if study.quick:
        (digits,) = image_sets(study)
        rows = (digits.classes == 4) | (np.arange(len(digits.classes)) % 100 == 0)
        return digits.images[rows], digits.classes[rows] != 4
    with np.load(study.data / "images" / "mnist4_rda_rebuilt.npz") as file:
        return file["X"], file["y"].ravel() == 1


def _measures(truth: np.ndarray, scores: np.ndarray, flags: np.ndarray) -> dict[str, float]:
    precision, recall, _ = precision_recall_curve(truth, scores)
    return {
        "best F1": np.max(2 * precision * recall / np.maximum(precision + recall, 1e-12)),
        "F1 of its flags": f1_score(truth, flags),
        "AUROC": roc_auc_score(truth, scores),
    }

"""RDA finding other digits among MNIST's fours, by itself and along a path of lambdas."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.ensemble import IsolationForest
from sklearn.metrics import f1_score, precision_recall_curve, roc_auc_score

import mvad_jax as mv
from experiments.figures import curves, mosaic, panels
from experiments.images import flat, image_sets
from experiments.study import Study, summarise

SEEDS = 3
VARIANTS = {
    "RDA": mv.RDA(),
    "without trim": mv.RDA(trim=False),
    "without relative": mv.RDA(relative=False),
    # On the default's schedule, since the paper's 800 epochs would outlast all the rest.
    "paper's network and score": mv.RDA.published(
        epochs=None, rounds=mv.RDA.rounds, decay=mv.RDA.decay
    ),
}

_MULTIPLES = np.array([0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 4])
_F1 = ["best F1", "F1 of its flags"]
_SHOWN = 6


def run(study: Study) -> None:
    images, truth = _fours(study)
    runs = study.runs(_variants(study, images, truth))
    study.table("means", summarise(runs, "detector", [*_F1, "AUROC"]))
    automatic = runs["lambda"].iloc[0]
    rounds = study.runs(_path(study, images, truth, automatic), "rounds")
    ends = rounds.drop_duplicates(["lambda", "seed"], keep="last")
    study.table("path", summarise(ends, "lambda", [*_F1, "AUROC", "round"]))
    study.figure("path", _path_figure(rounds, ends, automatic))


def _variants(study: Study, images: np.ndarray, truth: np.ndarray) -> Iterator[dict]:
    for seed in study.seeds:
        for variant in list(VARIANTS)[: 1 if study.quick else None]:
            rda = VARIANTS[variant].copy(random_state=seed).fit(images)
            if (variant, seed) == ("RDA", 0):
                study.figure("decomposition", _decomposition(rda, images, truth))
            run = {"detector": variant, "seed": seed, "lambda": rda.lambda_}
            yield run | _measures(truth, rda.decision_scores_, rda.labels_)
        forest = IsolationForest(random_state=seed).fit(flat(images))
        scores, flags = -forest.score_samples(flat(images)), forest.predict(flat(images)) < 0
        yield {"detector": "IsolationForest", "seed": seed} | _measures(truth, scores, flags)


def _path(study: Study, images: np.ndarray, truth: np.ndarray, automatic: float) -> Iterator[dict]:
    """A record for each round, with the measures of the finished fit."""
    lambdas = (automatic * (_MULTIPLES[3:4] if study.quick else _MULTIPLES)).round(2)
    for seed in study.seeds:
        for rda in mv.RDA(random_state=seed).fit_path(images, lambdas):
            run = {"lambda": rda.lam, "seed": seed}
            run |= _measures(truth, rda.decision_scores_, rda.labels_)
            for index, movement in enumerate(rda.history_["movement"]):
                yield run | {"round": index + 1, "movement": movement}


def _path_figure(rounds: pd.DataFrame, ends: pd.DataFrame, automatic: float) -> Figure:
    figure, (left, right) = panels(2, size=(5, 3.8))
    curves(left, summarise(ends, "lambda", _F1), xlabel="lambda", xscale="log", ylim=(0, 1))
    left.set_xticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
    left.axvline(automatic, color="0.6", linestyle=":", label="automatic lambda")
    left.legend()
    movement = summarise(rounds, "round", "movement", "lambda")
    curves(right, movement, markers=False, xlabel="round", ylabel="movement of AE(L)", yscale="log")
    right.axhline(mv.RDA().tolerance, color="0.6", linestyle=":", label="tolerance")
    right.locator_params("x", integer=True)
    right.legend(title="lambda", ncols=2, fontsize="small")
    return figure


def _decomposition(rda: mv.RDA, images: np.ndarray, truth: np.ndarray) -> Figure:
    rows = np.r_[np.flatnonzero(~truth)[:_SHOWN], np.flatnonzero(truth)[:_SHOWN]]
    low_rank, sparse = rda.decompose(images[rows])
    stages = {
        "X": low_rank + sparse,
        "AE(L)": rda.reconstruct(images[rows]),
        "L": low_rank,
        "2 |S|": 2 * np.abs(sparse),
    }
    figure, (axes,) = panels(size=(9.5, 3.8))
    title = "The first fours (left) and the first other digits (right)"
    flags = np.where(rda.labels_[rows], "flagged", "")
    mosaic(axes, np.stack(list(stages.values())), title, list(stages), flags)
    return figure


def _fours(study: Study) -> tuple[np.ndarray, np.ndarray]:
    if study.quick:
        (digits,) = image_sets(study)
        rows = (digits.classes == 4) | (np.arange(len(digits.classes)) % 100 == 0)
        return digits.images[rows], digits.classes[rows] != 4
    with np.load(study.file("images/mnist4_rda_rebuilt.npz")) as file:
        return file["X"], file["y"].ravel() == 1


def _measures(truth: np.ndarray, scores: np.ndarray, flags: np.ndarray) -> dict[str, float]:
    precision, recall, _ = precision_recall_curve(truth, scores)
    return {
        "best F1": np.max(2 * precision * recall / np.maximum(precision + recall, 1e-12)),
        "F1 of its flags": f1_score(truth, flags),
        "AUROC": roc_auc_score(truth, scores),
    }

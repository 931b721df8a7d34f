"""dCVAE against nearest neighbours, with each class left out in turn and no test labels."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import mvad_jax as mv
from experiments.images import LeftOut, flat, image_sets, leave_out, show
from experiments.study import Study

_SHOWN = 6
_MANIFOLD = np.linspace(-2, 2, 9)


def run(study: Study) -> None:
    records = []
    for images in image_sets(study, "mnist", "kmnist"):
        for unseen in np.unique(images.classes)[: 1 if study.quick else None]:
            task = leave_out(images, unseen)
            detector = mv.DCVAE(contamination=0).fit(task.train, condition=task.train_classes)
            neighbours = NearestNeighbors(n_neighbors=5).fit(flat(task.train))
            scores = {
                "dCVAE": detector.decision_function(task.test),
                "kNN": neighbours.kneighbors(flat(task.test))[0][:, -1],
            }
            if not records:
                study.figure("model", _portrait(detector, task, scores["dCVAE"]))
            aurocs = {name: roc_auc_score(task.truth, score) for name, score in scores.items()}
            records.append({"set": images.name, "left out": unseen, **aurocs})
    results = pd.DataFrame(records).set_index(["set", "left out"])
    study.table("auroc_by_class", results)
    study.table("mean_auroc", results.groupby("set", sort=False).mean())


def _portrait(detector: mv.DCVAE, task: LeftOut, scores: np.ndarray) -> Figure:
    """Reconstructions with their scores, the latent codes, and a decoded manifold."""
    figure = Figure(figsize=(11, 8.5), layout="constrained")
    axes = figure.subplot_mosaic("aa;bc", height_ratios=(3, 5))

    rows = np.r_[np.flatnonzero(~task.truth)[:_SHOWN], np.flatnonzero(task.truth)[:_SHOWN]]
    seen, restored = detector.encode(task.test[rows]), detector.reconstruct(task.test[rows])
    title = "Images of known classes (left) and of the class left out (right), with their scores"
    show(axes["a"], np.stack([seen, restored, np.abs(seen - restored)]), title)
    height, width = seen.shape[1:3]
    axes["a"].set_xticks((np.arange(len(rows)) + 0.5) * width, [f"{s:.3g}" for s in scores[rows]])
    axes["a"].set_yticks((np.arange(3) + 0.5) * height, ["image", "restored", "residual"])

    codes = detector.latent_codes(task.test)
    busiest = np.argsort(-codes.var(0))[:2]
    for odd, label, colour in ((False, "known classes", "0.6"), (True, "left out", "C3")):
        axes["b"].scatter(*codes[task.truth == odd][:, busiest].T, s=5, color=colour, label=label)
    axes["b"].set(title="The two busiest dimensions of the code", xlabel="first", ylabel="second")
    axes["b"].legend()

    grid = np.zeros((len(_MANIFOLD) ** 2, codes.shape[1]))
    grid[:, busiest] = np.stack(np.meshgrid(_MANIFOLD, -_MANIFOLD), -1).reshape(-1, 2)
    condition = detector.conditions_[1]
    decoded = detector.decode(grid, condition=condition)
    title = f"Those dimensions from -2 to 2, decoded as class {condition}"
    show(axes["c"], decoded.reshape(len(_MANIFOLD), -1, *seen.shape[1:]), title)
    return figure

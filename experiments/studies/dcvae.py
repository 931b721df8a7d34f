"""dCVAE against nearest neighbours, with each class left out in turn and no test labels."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import mvad_jax as mv
from experiments.figures import dots, legend, panels
from experiments.images import flat, image_sets, leave_out
from experiments.study import Study, summarise

SEEDS = 1


def run(study: Study) -> None:
    runs = study.runs(_runs(study))
    by_class = summarise(runs, ["set", "left out"], columns="detector")
    study.table("auroc_by_class", by_class)
    study.table("mean_auroc", summarise(runs, "set", columns="detector"))

    sets = runs["set"].unique()
    figure, axes = panels(len(sets), size=(3.8, 4.4), sharex=True)
    for panel, name in zip(axes, sets, strict=True):
        dots(panel, by_class.part(name), title=name, xlabel="AUROC", ylabel="class left out")
    legend(figure)
    study.figure("auroc_by_class", figure)


def _runs(study: Study) -> Iterator[dict]:
    for images in image_sets(study, "mnist", "fashion_mnist", "kmnist"):
        for unseen in np.unique(images.classes)[: 1 if study.quick else None]:
            task = leave_out(images, unseen)
            neighbours = NearestNeighbors(n_neighbors=5).fit(flat(task.train))
            distances = neighbours.kneighbors(flat(task.test))[0][:, -1]
            for seed in study.seeds:
                detector = mv.DCVAE(contamination=0, random_state=seed)
                detector.fit(task.train, condition=task.train_classes)
                scores = {"dCVAE": detector.decision_function(task.test), "kNN": distances}
                for name, score in scores.items():
                    run = {"set": images.name, "left out": unseen, "detector": name, "seed": seed}
                    yield run | {"AUROC": roc_auc_score(task.truth, score)}

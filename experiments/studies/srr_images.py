"""SRR on raw images against the same network and Gaussian without refinement."""

import functools

import numpy as np

import mvad_jax as mv
from experiments.contamination import PERCENT_LABEL, by_share
from experiments.figures import curves, legend, panels
from experiments.images import image_sets
from experiments.study import Study, summarise
from experiments.tables import Labelled

SEEDS = 1
SHARES = (0, 0.05, 0.1)


def run(study: Study) -> None:
    detectors = {}
    for task in ("rotation",) if study.quick else ("rotation", "cutpaste"):
        build = functools.partial(mv.SRR, representation=task, epochs=2 if study.quick else 15)
        detectors |= {task: functools.partial(build, anomaly_share=0), f"SRR, {task}": build}
    if study.quick:
        del detectors["rotation"]
    else:
        detectors["SRR, published"] = functools.partial(mv.SRR.published, epochs=15)
    data = _images(study)
    runs = study.runs(
        by_share(study.seeds, data, detectors, SHARES[-1:] if study.quick else SHARES)
    )
    aurocs = summarise(runs, "percent", columns="detector")
    study.table("auroc", aurocs)
    figure, (axes,) = panels(size=(5.5, 4.4))
    curves(axes, aurocs, title=data.name, xlabel=PERCENT_LABEL, ylabel="AUROC")
    legend(figure, 2)
    study.figure("by_share", figure)


def _images(study: Study) -> Labelled:
    if study.quick:
        name, images, classes = next(image_sets(study))
        return Labelled(name, images, (classes > 7).astype(int))
    with np.load(study.file("images/cifar10_automobile.npz")) as file:
        return Labelled("cifar10_automobile", file["X"], file["y"].ravel().astype(int))

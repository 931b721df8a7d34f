"""SRR on raw images against the same network and Gaussian without refinement; one seed."""

import functools

import numpy as np
from matplotlib.figure import Figure

import mvad_jax as mv
from experiments.contamination import draw_sweep, sweep
from experiments.images import image_sets
from experiments.study import Study
from experiments.tables import Labelled

SHARES = (0, 0.05, 0.1)


def run(study: Study) -> None:
    detectors = {}
    for task in ("rotation",) if study.quick else ("rotation", "cutpaste"):
        build = functools.partial(mv.SRR, representation=task, epochs=2 if study.quick else 15)
        detectors |= {task: functools.partial(build, anomaly_share=0), f"SRR, {task}": build}
    data = _images(study)
    results = sweep(range(1), data, detectors, SHARES)
    study.table(data.name, results)
    figure = Figure(figsize=(5, 3.8), layout="constrained")
    draw_sweep(figure.subplots(), results, "AUROC", data.name)
    study.figure("by_share", figure)


def _images(study: Study) -> Labelled:
    if study.quick:
        name, images, classes = next(image_sets(study))
        return Labelled(name, images, (classes > 7).astype(int))
    with np.load(study.data / "images" / "cifar10_automobile.npz") as file:
        return Labelled("cifar10_automobile", file["X"], file["y"].ravel().astype(int))

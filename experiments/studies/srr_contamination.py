"""SRR against no refinement, as anomalies grow from none to a tenth of the training rows."""

import functools
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import mvad_jax as mv
from experiments.contamination import draw_sweep, embeddings, sweep
from experiments.study import Study
from experiments.tables import Labelled, adbench

SHARES = (0, 0.01, 0.025, 0.05, 0.1)
PUBLISHED = {"votes": 1, "rounds": 1, "least_flagged": 0, "centre_vote": False, "caution": 0}
GAUSSIAN = {
    "GDE": mv.GDE,
    "SRR over GDE": mv.SRR,
    "SRR, published rule": functools.partial(mv.SRR, **PUBLISHED),
}
DEEP = {"GOAD": mv.GOAD, "SRR on GOAD's features": functools.partial(mv.SRR, representation="goad")}


def run(study: Study) -> None:
    sets = list(_sets(study))
    figure = Figure(figsize=(4.4 * len(sets), 3.8), layout="constrained")
    for axes, data in zip(figure.subplots(1, len(sets), squeeze=False)[0], sets, strict=True):
        thyroid = data.name == "thyroid"
        with warnings.catch_warnings(action="ignore", category=mv.DataWarning):
            results = sweep(study.seeds, data, GAUSSIAN | (DEEP if thyroid else {}), SHARES)
        study.table(data.name, results)
        draw_sweep(axes, results, "F1" if thyroid else "AUROC", data.name)
    study.figure("by_share", figure)


def _sets(study: Study) -> Iterator[Labelled]:
    if study.quick:
        yield from adbench(study)
        return
    with np.load(study.data / "adbench" / "38_thyroid.npz") as file:
        yield Labelled("thyroid", file["X"], file["y"].ravel().astype(int))
    traffic = pd.read_csv(study.data / "labelled" / "nsl_kdd.csv.gz")
    attack = traffic.pop("class") != "normal"
    yield Labelled("NSL-KDD", traffic, attack.to_numpy(int))
    yield from embeddings(study, "CIFAR10_0")

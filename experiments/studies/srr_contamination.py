"""SRR against no refinement, as anomalies grow from none to a tenth of the training rows."""

import functools
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

import mvad_jax as mv
from experiments.contamination import PERCENT_LABEL, by_share, embeddings
from experiments.figures import curves, legend, panels
from experiments.study import Study, summarise
from experiments.tables import Labelled, adbench

SEEDS = 3
SHARES = (0, 0.01, 0.025, 0.05, 0.1)
GAUSSIAN = {
    "GDE": mv.GDE,
    "SRR over GDE": mv.SRR,
    "SRR, no reprieve": functools.partial(mv.SRR, reprieve=False),
    "SRR, published rule": functools.partial(mv.SRR.published, representation=None),
}
DEEP = {
    "GOAD": mv.GOAD,
    "SRR on GOAD's features": functools.partial(mv.SRR, representation="goad"),
    "SRR, published form": mv.SRR.published,
}


def run(study: Study) -> None:
    with warnings.catch_warnings(action="ignore", category=mv.DataWarning):
        sets = study.runs(_runs(study)).groupby("set", sort=False)
    figure, axes = panels(len(sets), size=(4.2, 4))
    for panel, (name, runs) in zip(axes, sets, strict=True):
        measure = "F1" if name == "thyroid" else "AUROC"
        results = summarise(runs, "percent", measure, "detector")
        study.table(f"{name}_{measure.lower()}", results)
        curves(panel, results, title=name, xlabel=PERCENT_LABEL, ylabel=measure)
    legend(figure)
    study.figure("by_share", figure)


def _runs(study: Study) -> Iterator[dict]:
    for data in _sets(study):
        detectors = GAUSSIAN | (DEEP if data.name == "thyroid" else {})
        if study.quick:
            del detectors["SRR, no reprieve"], detectors["SRR, published rule"]
        yield from by_share(study.seeds, data, detectors, SHARES)


def _sets(study: Study) -> Iterator[Labelled]:
    if study.quick:
        yield from adbench(study)
        return
    with np.load(study.file("adbench/38_thyroid.npz")) as file:
        yield Labelled("thyroid", file["X"], file["y"].ravel().astype(int))
    traffic = pd.read_csv(study.file("labelled/nsl_kdd.csv.gz"))
    attack = traffic.pop("class") != "normal"
    yield Labelled("NSL-KDD", traffic, attack.to_numpy(int))
    yield from embeddings(study, "CIFAR10_0")

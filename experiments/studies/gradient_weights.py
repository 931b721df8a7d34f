"""Weights of normal and anomalous rows from given losses, as t and the losses' scale change."""

import functools
from collections.abc import Iterator

import jax
import numpy as np

import mvad_jax as mv
from experiments.figures import curves, legend, panels
from experiments.study import Study, summarise

SEEDS = 10
ROWS, ANOMALIES = 200, 10
AGGREGATES = {
    "DERM, t=1": (mv.losses.derm, 1.0),
    "DERM, t=0.1": (mv.losses.derm, 0.1),
    "TERM, t=-1": (mv.losses.term, -1.0),
    "TERM, t=-0.1": (mv.losses.term, -0.1),
    "ERM": (mv.losses.term, 0.0),  # TERM at 0 is exactly the mean.
}
SCALES = np.logspace(-2, 2, 9).round(4)
MEASURES = {
    "anomalous": "an anomaly's mean weight",
    "effective share": "effective share of the normal rows",
}


def run(study: Study) -> None:
    runs = study.runs(_runs(study))
    decades = runs[runs["scale"].isin(SCALES[::4])]
    study.table("weights", summarise(decades, ["aggregation", "scale"], ["normal", *MEASURES]))

    figure, (first, *others) = panels(3, size=(4.2, 4))
    losses = np.sort(_losses(0))
    for name, style in zip(AGGREGATES, ("-", "--", "-", "-", "-"), strict=True):
        first.plot(losses, _weights(name, losses), style, label=name)
    first.plot(losses[-ANOMALIES:], np.zeros(ANOMALIES), "k|", label="an anomaly")
    first.set(xlabel="a row's loss, at scale 1", ylabel="its weight", xscale="log")
    for axes, (measure, label) in zip(others, MEASURES.items(), strict=True):
        summary = summarise(runs, "scale", measure, "aggregation")
        curves(axes, summary, xlabel="scale of all losses", ylabel=label, xscale="log")
    figure.suptitle("An average row weighs 1. DERM's two lines coincide")
    legend(figure, 6)
    study.figure("weights", figure)


def _runs(study: Study) -> Iterator[dict]:
    for seed in study.seeds:
        for name in AGGREGATES:
            for scale in SCALES:
                normal, odd = np.split(_weights(name, scale * _losses(seed)), [-ANOMALIES])
                yield {"aggregation": name, "scale": scale, "seed": seed} | {
                    "normal": normal.mean(),
                    "anomalous": odd.mean(),
                    "effective share": normal.mean() ** 2 / np.square(normal).mean(),
                }


def _losses(seed: int) -> np.ndarray:
    """Mean squared errors over eight Gaussian cells, ten times as large in the last rows."""
    losses = np.random.default_rng(seed).chisquare(8, ROWS) / 8
    return losses * np.where(np.arange(ROWS) < ROWS - ANOMALIES, 1, 10)


def _weights(name: str, losses: np.ndarray) -> np.ndarray:
    aggregate, t = AGGREGATES[name]
    weights = np.asarray(_derivatives(aggregate, losses, t), float)
    return weights / weights.mean()


@functools.partial(jax.jit, static_argnums=0)
def _derivatives(aggregate: object, losses: jax.Array, t: float) -> jax.Array:
    return mv.losses.gradient_weights(aggregate, losses, t=t)

"""Whether AutoDetector's reasons name the right column, and whether it leaves noise alone."""

import numpy as np
import pandas as pd

import mvad_jax as mv
from experiments.figures import panels
from experiments.study import Study
from experiments.tables import adbench

SEEDS = 3
MOST_COLUMNS = 64
CORRUPTED_SHARE = 0.02
NOISE = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.random(shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "counts": lambda rng, shape: rng.poisson(3, shape),
    "correlated": lambda rng, shape: rng.normal(size=shape) @ rng.normal(size=shape[1:] * 2),
    "three clusters": lambda rng, shape: (
        rng.normal(size=shape) + 2 * rng.normal(size=(3, shape[1]))[rng.integers(3, size=shape[0])]
    ),
}


def named_rightly(x: np.ndarray, kind: str) -> dict[str, int]:
    """Corrupt one cell in a few rows, fit on the result, and read the flagged ones' reasons.

    Rows that are flagged without the corruption have another true reason, and are not counted.
    """
    rng = np.random.default_rng(0)
    rows = rng.choice(len(x), max(10, round(CORRUPTED_SHARE * len(x))), replace=False)
    columns = rng.choice(np.flatnonzero(x.std(0)), len(rows))
    dirty = x.copy()
    if kind == "off by 6 deviations":
        dirty[rows, columns] += 6 * rng.choice([-1, 1], len(rows)) * x.std(0)[columns]
    else:
        dirty[rows, columns] = x[rng.integers(len(x), size=len(rows)), columns]
    detector = mv.AutoDetector().fit(dirty)
    counted = (detector.labels_[rows] == 1) & (detector.predict(x[rows]) == 0)
    right = detector.explain(dirty[rows], top=1)["column"].to_numpy() == columns
    return {"corrupted": len(rows), "flagged": counted.sum(), "right": right[counted].sum()}


def run(study: Study) -> None:
    counts = pd.DataFrame(
        {"set": name, "kind": kind, **named_rightly(x[truth == 0], kind)}
        for name, x, truth in adbench(study)
        if x.shape[1] <= MOST_COLUMNS
        for kind in ("off by 6 deviations", "from another row")
    )
    study.table("reasons_by_set", counts.set_index(["set", "kind"]))
    totals = counts.drop(columns="set").groupby("kind").sum()
    totals.loc["all"] = totals.sum()
    totals["share right"] = totals["right"] / totals["flagged"]
    study.table("reasons", totals)

    shapes = [(300, 30)] if study.quick else [(300, 8), (3000, 8), (3000, 32), (20_000, 8)]
    flagged = pd.DataFrame(
        {"noise": name, "share": mv.AutoDetector().fit(draw(rng, shape)).labels_.mean()}
        for name, draw in list(NOISE.items())[: 1 if study.quick else None]
        for shape in shapes
        for rng in (np.random.default_rng(seed) for seed in study.seeds)
    ).groupby("noise")["share"]
    study.table(
        "noise", flagged.agg(tables="size", nothing_found=lambda s: (s == 0).sum(), flagged="mean")
    )

    figure, (axes,) = panels(size=(6, 4))
    for kind, sets in counts[counts["flagged"] > 0].groupby("kind"):
        axes.scatter(sets["flagged"], sets["right"] / sets["flagged"], s=18, label=kind)
    axes.set(xlabel="Corrupted rows flagged in a set", ylabel="Share with the right first reason")
    axes.legend()
    study.figure("reasons", figure)

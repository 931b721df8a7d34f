"""Whether AutoDetector finds and names planted wrong cells, and leaves sound tables alone."""

import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score

import mvad_jax as mv
from experiments.figures import panels, versus
from experiments.mistakes import mixed_tables, with_mistakes
from experiments.studies.auto import forest, knn
from experiments.study import Study

SEEDS = 1
NOISE = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.random(shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "counts": lambda rng, shape: rng.poisson(3, shape),
    "rare flags": lambda rng, shape: rng.random(shape) < 0.02,
    "correlated": lambda rng, shape: rng.normal(size=shape) @ rng.normal(size=shape[1:] * 2),
    "three clusters": lambda rng, shape: (
        rng.normal(size=shape) + 2 * rng.normal(size=(3, shape[1]))[rng.integers(3, size=shape[0])]
    ),
}


def for_peers(table: pd.DataFrame) -> np.ndarray:
    """Numbers with medians in their gaps, a flag for each gap, and each category's frequency."""
    numbers = table.select_dtypes("number")
    texts = table.drop(columns=numbers.columns).astype(str).fillna("")
    frequencies = texts.apply(lambda column: np.log(column.map(column.value_counts())))
    indicators = [pd.get_dummies(own) for _, own in texts.items() if own.nunique() <= 20]
    parts = [numbers.fillna(numbers.median()), table.isna(), frequencies, *indicators]
    return np.hstack([part.to_numpy(float) for part in parts])


def audit(table: pd.DataFrame, seed: int) -> tuple[dict[str, float], pd.DataFrame]:
    """The measures of one table, and what became of each wrong cell."""
    damaged, truth = with_mistakes(table, seed)
    wrong, numbers = damaged.index.isin(truth.index), for_peers(damaged)
    detector = mv.AutoDetector(random_state=seed).fit(damaged)
    scores = {
        "AutoDetector": detector.decision_scores_,
        "Cellwise": mv.Cellwise(random_state=seed).fit(damaged).decision_scores_,
        "kNN": knn(numbers, numbers, seed),
        "IsolationForest": forest(numbers, numbers, seed),
    }
    named = detector.explain(damaged.loc[truth.index], top=1)["column"].to_numpy()
    cells = truth.assign(flagged=detector.labels_[truth.index], named=named == truth["column"])
    measures = {name: average_precision_score(wrong, own) for name, own in scores.items()}
    return measures | {
        "F1": f1_score(wrong, detector.labels_),
        "named": cells["named"].mean(),
        "flagged untouched": mv.AutoDetector(random_state=seed).fit(table).labels_.mean(),
    }, cells


def run(study: Study) -> None:
    with warnings.catch_warnings(action="ignore", category=mv.DataWarning):
        audits = {
            (name, seed): audit(table, seed)
            for name, table in mixed_tables(study)
            for seed in study.seeds
        }
    runs = study.runs(
        {"set": name, "seed": seed, **own} for (name, seed), (own, _) in audits.items()
    )
    by_set = runs.drop(columns="seed").groupby("set").mean()
    study.table("means", by_set.mean().to_frame("mean"))
    cells = pd.concat(own for _, own in audits.values())
    study.table("by_kind", cells.groupby("kind")[["flagged", "named"]].mean())

    shapes = [(300, 8)] if study.quick else [(300, 8), (3000, 8), (3000, 32), (20_000, 8)]
    flagged = pd.DataFrame(
        {"noise": name, "share": mv.AutoDetector().fit(draw(rng, shape)).labels_.mean()}
        for name, draw in list(NOISE.items())[: 1 if study.quick else None]
        for shape in shapes
        for rng in (np.random.default_rng(seed) for seed in study.seeds)
    ).groupby("noise")["share"]
    study.table(
        "noise", flagged.agg(tables="size", nothing_found=lambda s: (s == 0).sum(), flagged="mean")
    )

    figure, (axes,) = panels(size=(4, 4))
    versus(axes, by_set, "kNN", "AutoDetector", measure="Average precision")
    study.figure("average_precision", figure)

"""Whether `check` passes sound batches, and names what is broken in others."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

import mvad_jax as mv
from experiments.feeds import broken
from experiments.mistakes import measures_and_categories, mixed_tables
from experiments.study import Study

SEEDS = 1
SIZES = (20, 100, 500)
DATED = {"tables/nyc_weather_2013.csv": "time_hour", "tables/birdstrikes.csv": "Flight Date"}


def shuffled(study: Study, seed: int) -> Iterator[dict]:
    """Half of each table is trained on, and batches come from the other half."""
    for name, table in mixed_tables(study):
        rng, table = np.random.default_rng(seed), table.sample(frac=1, random_state=seed)
        old, new = table[: len(table) // 2], table[len(table) // 2 :]
        detector = mv.AutoDetector(random_state=seed).fit(old)
        for size in SIZES:
            about = {"set": name, "rows": size, "seed": seed}
            for start in range(0, len(new) - size + 1, size)[:10]:
                found = detector.check(new[start : start + size])
                yield about | {"batch": "sound", "right": found.empty} | said(found)
            for kind, column, batch in broken(rng, new[:size], *measures_and_categories(old)):
                found = detector.check(batch)
                named = found["column"] == column if column else found["kind"] == "duplicate rows"
                yield about | {"batch": kind, "right": named.any()} | said(found)


def later(study: Study, seed: int) -> Iterator[dict]:
    """The earlier half of a table is trained on, and batches follow in the order of time."""
    for file, date in DATED.items():
        table = pd.read_csv(study.file(file)).sort_values(date, kind="stable")
        old, new = table[: len(table) // 2], table[len(table) // 2 :]
        detector = mv.AutoDetector(random_state=seed).fit(old)
        for size in SIZES:
            for start in np.linspace(0, len(new) - size, 10).astype(int):
                found = detector.check(new[start : start + size])
                yield {"set": file, "rows": size, "seed": seed, "right": found.empty} | said(found)


def said(found: pd.DataFrame) -> dict:
    return {"findings": len(found), "words": " ".join(found["finding"])}


def run(study: Study) -> None:
    with warnings.catch_warnings(action="ignore", category=mv.DataWarning):
        runs = study.runs(line for seed in study.seeds for line in shuffled(study, seed))
        study.table("right", runs.pivot_table("right", "batch", "rows", sort=False))
        if not study.quick:
            runs = study.runs((line for s in study.seeds for line in later(study, s)), "later_runs")
            study.table("later_passed", runs.pivot_table("right", "set", "rows"))

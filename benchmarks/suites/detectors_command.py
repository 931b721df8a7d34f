"""Every detector through the command, from start to exit, on CSV files of three shapes."""

import tempfile
from pathlib import Path

import pandas as pd
import pyarrow.csv

from benchmarks import workloads
from benchmarks.suites.command import mvad


def run(data: Path) -> None:
    for shape, size in workloads.SHAPES.items():
        table = pd.DataFrame(workloads.table(shape).round(4)).add_prefix("x")
        rows = {name: costs(name, table) for name in workloads.PEERS}
        print(f"\n{shape} {size}, in seconds and GB")
        print(pd.DataFrame(rows).T.to_string(float_format="%.3g"), flush=True)


def costs(name: str, table: pd.DataFrame) -> dict[str, float]:
    """`fit` and `score` start with an empty cache. `detect` then finds all its code there."""
    known, learning, scoring = {}, ["--method", name.lower().removesuffix("detector")], []
    if name in ("CGAE", "MultiVAE"):
        halves = table.columns[::2], table.columns[1::2]
        learning += [
            f"--view={view}={','.join(half)}" for view, half in zip("ab", halves, strict=True)
        ]
    if name == "SPADE":
        known, learning = {"known": workloads.labels(len(table))}, [*learning, "--label=known"]
    if name in ("CVAE", "DCVAE"):
        known, scoring = {"known": workloads.conditions(len(table))}, ["--condition=known"]
    with tempfile.TemporaryDirectory() as folder:
        source, model, output = (f"{folder}/{file}" for file in ("in.csv", "m.mvad", "out.csv"))
        pyarrow.csv.write_csv(pyarrow.table(table.assign(**known)), source)
        runs = {
            "fit": mvad("fit", source, "-o", model, *learning, *scoring, cache=folder),
            "score": mvad("score", model, source, "-o", output, *scoring, cache=folder),
        }
        if table.shape == workloads.SHAPES["small"]:
            runs["detect, warm"] = mvad(
                "detect", source, "-o", output, *learning, *scoring, cache=folder
            )
    peak = max(cost.gigabytes for cost in runs.values())
    return {job: cost.seconds for job, cost in runs.items()} | {"peak": peak}

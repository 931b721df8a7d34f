"""Evaluating, queueing and giving feedback, from Python and through the command."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import mvad_jax as mv
from benchmarks.measure import seconds
from benchmarks.suites.command import mvad, numbers
from mvad_jax import evaluate

COLUMNS, AT_A_TIME = 10, 20


def run(data: Path) -> None:
    for rows in (1_000, 10_000, 1_000_000):
        table, truth = numbers(rows, COLUMNS), np.arange(rows) % 100 == 0
        table = table.set_column(0, "x0", [table["x0"].to_numpy() + 4 * truth])
        times = in_python(table, truth)
        print(f"Python, {rows:,} rows:", *(f"{k} {v:.3g} s;" for k, v in times.items()), flush=True)
        if rows != 10_000:
            with tempfile.TemporaryDirectory() as folder:
                through_the_command(table, truth, folder)


def in_python(table: pa.Table, truth: np.ndarray) -> dict[str, float]:
    """After a fit, so nothing compiles. A first round has 20 verdicts, and a later one 80 more."""
    detector = mv.AutoDetector().fit(table)
    times = {
        "evaluate": seconds(lambda: evaluate(table, truth)),
        "scoring": seconds(lambda: detector.decision_function(table)),
    }
    for turn in ("first", "later"):
        times[f"{turn} queue"] = seconds(lambda: detector.review_queue(table, AT_A_TIME))
        queue = detector.review_queue(table, AT_A_TIME * (1 if turn == "first" else 4))
        verdicts = table.take(queue), truth[queue]
        times[f"{turn} feedback"] = seconds(lambda own=verdicts: detector.feedback(*own))
    return times | {"later scoring": seconds(lambda: detector.decision_function(table))}


def through_the_command(table: pa.Table, truth: np.ndarray, folder: str) -> None:
    """`evaluate` starts with an empty cache, and the others use what it leaves there."""
    source, model, queue = (f"{folder}/{name}" for name in ("in.csv", "model.mvad", "queue.csv"))
    pyarrow.csv.write_csv(table.append_column("truth", [truth.astype(int)]), source)
    costs = {"evaluate": mvad("evaluate", source, "--truth=truth", cache=folder)}
    mvad("fit", source, "--ignore=truth", "-o", model, cache=folder)
    costs["review, a first queue"] = mvad("review", model, source, "--queue", queue, cache=folder)
    costs["review, 20 verdicts and the next queue"] = mvad(
        "review", model, queue, "--verdict=truth", "--data", source, cache=folder
    )
    for job, cost in costs.items():
        print(f"mvad {job}, {len(table):,} rows: {cost}", flush=True)

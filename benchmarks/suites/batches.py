"""Checking a batch, events and the report, from Python and the command, beside scoring alone."""

import functools
import statistics
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import mvad_jax as mv
from benchmarks.measure import seconds
from benchmarks.suites.command import mvad

SIZES = (1_000, 1_000_000)


def log(rows: int, first: int = 0) -> pd.DataFrame:
    """A time series of ten sensors with a clock, a key and two categories, and a few faults."""
    rng, serial = np.random.default_rng(first), first + np.arange(rows)
    values = lfilter([1], [1, -0.8], rng.normal(size=(rows, 10)), axis=0) + 50
    values[(serial % 1000 < 5) & (first > 0), 0] += 30
    return (
        pd.DataFrame(values.round(3))
        .add_prefix("sensor ")
        .assign(
            reading_id=serial,
            at=pd.Timestamp("2024-01-01") + pd.to_timedelta(serial, "s"),
            line=rng.choice(list("ABCD"), rows),
            product=rng.choice([f"item {n}" for n in range(40)], rows),
        )
    )


def warm(job: Callable[[], object], repeats: int) -> float:
    return statistics.median([seconds(job) for _ in range(repeats + 1)][1:])


def from_python(detector: mv.Detector, batch: pd.DataFrame, page: str) -> None:
    repeats, rows = 9 if len(batch) < 10_000 else 1, detector.open(batch).source
    scores = detector.decision_function(rows)
    scoring = warm(lambda: detector.decision_function(batch), repeats)
    print(f"Python, {len(batch):,} rows: decision_function {scoring:.3g} s", flush=True)
    for name, job in {
        "what the check adds": lambda: detector.checked(rows, scores=scores),
        "check, with its scoring": lambda: detector.check(batch),
        "events": lambda: detector.events(batch),
        "write_report": lambda: mv.write_report(detector, batch, page),
    }.items():
        took = warm(job, min(repeats, 3) if name == "write_report" else repeats)
        print(f"  {name}: {took:.3g} s, {took / scoring:.0%} of that", flush=True)


def run(data: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory() as cache,
        warnings.catch_warnings(action="ignore", category=mv.DataWarning),
    ):
        model, file, page = (f"{folder}/{name}" for name in ("m.mvad", "in.parquet", "page.html"))
        command = functools.partial(mvad, cache=cache)
        for rows in SIZES:
            clean, batch = log(rows), log(rows, first=rows)
            took = seconds(functools.partial(mv.AutoDetector(contamination=0).fit, clean))
            print(f"Python, {rows:,} rows: a first fit on a clean series {took:.3g} s", flush=True)
            from_python(detector := mv.AutoDetector().fit(clean), batch, page)
            detector.save(model)
            batch.to_parquet(file)
            print(f"mvad score, {rows:,} rows, first run: {command('score', model, file)}")
            if rows == min(SIZES):
                print(f"  again: {command('score', model, file)}")
            print(f"  with --report: {command('score', model, file, '--report', page)}", flush=True)

"""The command on tall, wide and wordy files, and beside the libraries doing the same job."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.measure import Cost, compare, in_new_process

LIBRARIES = """
import numpy, pyarrow.csv, mvad_jax
table = pyarrow.csv.read_csv({source!r})
scores = mvad_jax.AutoDetector().fit(numpy.column_stack(table.columns)).decision_scores_
pyarrow.csv.write_csv(table.append_column("score", [scores]), {target!r})
"""

FOREST = """
import pandas
from pyod.models.iforest import IForest
table = pandas.read_csv({source!r})
scores = IForest().fit(pandas.get_dummies(table).astype(float)).decision_scores_
table.assign(score=scores).to_csv({target!r})
"""

COMMAND = """
import os, sys
os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
os.environ.update({environment})
sys.argv[1:] = {arguments}
from mvad_jax.cli import main
exit(main())
"""


def mvad(*arguments: object, cache: str | None = None) -> Cost:
    """One run, which compiles everything unless it is given a folder for its `cache`."""
    environment = {"XDG_CACHE_HOME": cache or "", "MVAD_NO_CACHE": "" if cache else "1"}
    return in_new_process(COMMAND.format(environment=environment, arguments=[*map(str, arguments)]))


def numbers(rows: int, columns: int) -> pa.Table:
    values = np.random.default_rng(0).normal(size=(columns, rows)).round(4)
    return pa.table(list(values), [f"x{at}" for at in range(columns)])


def first_answers(folder: str) -> None:
    """Every run meets a mixed table of about 1,000 rows, of a shape that it has not met."""
    times = []
    for turn in range(6):
        source, target = f"{folder}/small.csv", f"{folder}/small_scores.csv"
        table = numbers(900 + 50 * turn, 5 + 2 * turn)
        kinds = np.random.default_rng(0).choice([*"abcdefgh"[: 3 + turn]], len(table))
        pyarrow.csv.write_csv(table.append_column("kind", [kinds]), source)
        runs = [
            mvad("detect", source, "-o", target, cache=f"{folder}/{cache}")
            for cache in (f"empty{turn}", "kept")
        ]
        runs.append(in_new_process(FOREST.format(source=source, target=f"{folder}/forest.csv")))
        times.append([run.seconds for run in runs])
    first, later, forest = np.median(times[1:], 0)
    print(f"detect, first file ever: {first:.2f} s, a later one: {later:.2f} s, {runs[1]}")
    print(f"A script with PyOD's IsolationForest: {forest:.2f} s", flush=True)


def run(data: Path) -> None:
    words = np.random.default_rng(0).integers(200_000, size=1_000_000).astype(str)
    tables = {
        "50 x 20,000": numbers(50, 20_000),
        "200,000 distinct strings": numbers(len(words), 2).append_column(
            "word", [np.char.add("w", words)]
        ),
        "1,000,000 x 32": numbers(1_000_000, 32),
    }
    print(f"--help: {statistics.median(mvad('--help').seconds for _ in range(5)):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        first_answers(folder)
        source, target = f"{folder}/input.csv", f"{folder}/scores.csv"
        for name, table in tables.items():
            pyarrow.csv.write_csv(table, source)
            print(f"detect, {name}: {mvad('detect', source, '-o', target)}", flush=True)
        compare(
            "detect on the last file, against PyArrow and a fit in Python",
            lambda: mvad("detect", source, "-o", f"{folder}/ours.csv"),
            lambda: in_new_process(LIBRARIES.format(source=source, target=target)),
            repeats=1,
        )

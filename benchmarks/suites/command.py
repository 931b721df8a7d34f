"""The command on tall, wide and wordy files, and beside the libraries doing the same job."""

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


def mvad(*arguments: object) -> Cost:
    return in_new_process(f"from mvad_jax.cli import main; exit(main({[*map(str, arguments)]}))")


def numbers(rows: int, columns: int) -> pa.Table:
    values = np.random.default_rng(0).normal(size=(columns, rows)).round(4)
    return pa.table(list(values), [f"x{at}" for at in range(columns)])


def run(data: Path) -> None:
    words = np.random.default_rng(0).integers(200_000, size=1_000_000).astype(str)
    tables = {
        "1,000 x 10": numbers(1_000, 10),
        "50 x 10,000": numbers(50, 10_000),
        "50 x 20,000": numbers(50, 20_000),
        "200,000 distinct strings": numbers(len(words), 2).append_column(
            "word", [np.char.add("w", words)]
        ),
        "1,000,000 x 32": numbers(1_000_000, 32),
    }
    print("--help:", mvad("--help"))
    with tempfile.TemporaryDirectory() as folder:
        source, target = f"{folder}/input.csv", f"{folder}/scores.csv"
        for name, table in tables.items():
            pyarrow.csv.write_csv(table, source)
            print(f"detect, {name}:", mvad("detect", source, "-o", target), flush=True)
        compare(
            "detect on the last file, against PyArrow and a fit in Python",
            lambda: mvad("detect", source, "-o", target),
            lambda: in_new_process(LIBRARIES.format(source=source, target=target)),
            repeats=1,
        )

"""Fit and score two million and twenty million rows from Parquet. It takes 11 GB of disk."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks.measure import in_new_process
from benchmarks.suites.command import mvad

COLUMNS, PART_ROWS = 32, 1_000_000
FIT = "import mvad_jax as mv; assert len(mv.{detector}.fit({folder!r}).labels_) == {rows}"


def write_part(folder: Path, part: int) -> None:
    """Rows near a subspace of eight dimensions, with one in a thousand off it."""
    mixing = np.random.default_rng(0).normal(size=(COLUMNS, 8))
    rng = np.random.default_rng(part + 1)
    values = mixing @ rng.normal(size=(8, PART_ROWS)) + rng.normal(0, 0.3, (COLUMNS, PART_ROWS))
    values[:, ::1000] = rng.normal(0, 3, (COLUMNS, PART_ROWS // 1000))
    table = pa.table(list(values), [f"x{at}" for at in range(COLUMNS)])
    pyarrow.parquet.write_table(table, folder / f"part-{part}.parquet")


def run(data: Path) -> None:
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        folder, written = Path(scratch, "rows"), 0
        folder.mkdir()
        for parts in (2, 20):
            for part in range(written, parts):
                write_part(folder, part)
            rows, written = parts * PART_ROWS, parts
            costs = {
                detector: in_new_process(
                    FIT.format(detector=detector, folder=str(folder), rows=rows)
                )
                for detector in ("AutoDetector()", "DERM(epochs=1)")
            }
            costs["mvad detect"] = mvad("detect", folder, "-o", Path(scratch, "scores.parquet"))
            for name, cost in costs.items():
                print(f"{name}, {rows:,} rows: {cost}, {rows / cost.seconds:,.0f} rows a second")

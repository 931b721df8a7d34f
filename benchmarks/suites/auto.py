"""AutoDetector beside IsolationForest and PyOD."""

from pathlib import Path

import numpy as np
from sklearn.ensemble import IsolationForest

import mvad_jax as mv
from benchmarks.measure import compare, in_new_process
from benchmarks.suites.derm import PYOD, fit_source

OURS = "import mvad_jax; mvad_jax.AutoDetector()"


def run(data: Path) -> None:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1_000_000, 32), np.float32)
    tables = {
        "1,000,000 x 32, independent": x,
        "1,000,000 x 32, correlated": x @ rng.standard_normal((32, 32), np.float32),
        "600 x 1,500": x.ravel()[: 600 * 1500].reshape(600, 1500),
        "2,000 x 21": x[:2000, :21],
    }
    for name, table in tables.items():
        compare(
            f"Fitting and scoring {name}, against IsolationForest",
            lambda x=table: mv.AutoDetector().fit(x),
            lambda x=table: IsolationForest(n_jobs=-1).fit(x).score_samples(x),
        )
    compare(
        "A first fit of 2,000 x 21 in a new process, against PyOD's AutoEncoder",
        lambda: in_new_process(fit_source(OURS, (2_000, 21))),
        lambda: in_new_process(fit_source(PYOD, (2_000, 21))),
    )
    print("1,000,000 x 32 in float64:", in_new_process(fit_source(OURS, (1_000_000, 32))))
    clean = OURS.replace("()", "(contamination=0)")
    print("100,000 x 32 declared clean:", in_new_process(fit_source(clean, (100_000, 32))))

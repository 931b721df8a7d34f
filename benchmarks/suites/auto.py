"""AutoDetector beside IsolationForest and PyOD."""

from pathlib import Path

import numpy as np
from sklearn.ensemble import IsolationForest

import mvad_jax as mv
from benchmarks.measure import compare, in_new_process
from benchmarks.suites.derm import PYOD, fit_source

OURS = "import mvad_jax; mvad_jax.AutoDetector()"


def run(data: Path) -> None:
    x = np.random.default_rng(0).standard_normal((1_000_000, 32), np.float32)
    compare(
        "Fitting and scoring 1,000,000 x 32, against IsolationForest",
        lambda: mv.AutoDetector().fit(x),
        lambda: IsolationForest(n_jobs=-1).fit(x).score_samples(x),
    )
    wide = x.ravel()[: 600 * 1500].reshape(600, 1500)
    compare(
        "Fitting and scoring 600 x 1,500, against IsolationForest",
        lambda: mv.AutoDetector().fit(wide),
        lambda: IsolationForest(n_jobs=-1).fit(wide).score_samples(wide),
    )
    compare(
        "A first fit of 2,000 x 21 in a new process, against PyOD's AutoEncoder",
        lambda: in_new_process(fit_source(OURS, (2_000, 21))),
        lambda: in_new_process(fit_source(PYOD, (2_000, 21))),
    )
    print("1,000,000 x 32 in float64:", in_new_process(fit_source(OURS, (1_000_000, 32))))
    clean = OURS.replace("()", "(contamination=0)")
    print("100,000 x 32 declared clean:", in_new_process(fit_source(clean, (100_000, 32))))

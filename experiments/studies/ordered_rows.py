"""Whether a false-alarm rate holds on the later rows of a time series, and what is found there."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from experiments.study import Study, summarise

SEEDS = 2
CLEAN_ROWS = 400


def generated(seed: int, memory: float = 0.9, rows: int = 4000) -> tuple[pd.DataFrame, np.ndarray]:
    """Eight sensors that each remember their last value, and a fault in the last tenth."""
    noise = np.random.default_rng(seed).normal(size=(rows, 8)) * np.sqrt(1 - memory**2)
    values, faulty = lfilter([1], [1, -memory], noise, axis=0), np.arange(rows) >= 0.9 * rows
    values[faulty, 0] += 6
    return pd.DataFrame(values).add_prefix("sensor "), faulty


def series(study: Study) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    for seed in range(1 if study.quick else 10):
        yield "generated, no drift", *generated(seed)
    for path in [] if study.quick else study.files("telemetry/*.csv.gz"):
        run = pd.read_csv(path, sep=";")
        yield "pump", run.drop(columns=["anomaly", "changepoint"]), run["anomaly"].to_numpy() > 0


def measures(clean: pd.DataFrame, later: pd.DataFrame, faulty: np.ndarray, seed: int) -> dict:
    with warnings.catch_warnings(action="ignore", category=mv.DataWarning):
        detector = mv.AutoDetector(contamination=0, random_state=seed).fit(clean)
    scores = detector.decision_function(later)
    flagged, before = scores > detector.threshold_, ~np.maximum.accumulate(faulty)
    return {
        "promised": detector.promised_rate_,
        "false alarms": flagged[~faulty].mean(),
        "before the fault": flagged[before].mean() if before.any() else np.nan,
        "recall": flagged[faulty].mean(),
        "faults noticed": flagged[faulty].any(),
        "AUROC": roc_auc_score(faulty, scores),
        "flags": flagged.sum(),
        "events": len(detector.events(later)),
    }


def run(study: Study) -> None:
    runs = study.runs(
        {"data": name, "rows": way, "seed": seed}
        | measures(clean, table[CLEAN_ROWS:], faulty[CLEAN_ROWS:], seed)
        for name, table, faulty in series(study)
        for seed in study.seeds
        for way, clean in {
            "shuffled": table[:CLEAN_ROWS].sample(frac=1, random_state=seed),
            "in order": table[:CLEAN_ROWS],
        }.items()
    )
    study.table("means", summarise(runs, ["data", "rows"], list(runs.columns[3:])))
    study.table("medians", runs.groupby(["data", "rows"])[["false alarms", "recall"]].median())

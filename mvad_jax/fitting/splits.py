"""Which rows of a task train, and which are held out to set the cut."""

import numpy as np

from mvad_jax.fitting import thresholds


def split(
    rng: np.random.Generator, rows: int, candidates: np.ndarray, false_alarm_rate: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, and those of the `candidates` to calibrate on."""
    candidates = rng.permutation(candidates)
    held_out = candidates[: thresholds.held_out_count(len(candidates), false_alarm_rate)]
    return np.delete(np.arange(rows), held_out), held_out


def training_sample(
    rng: np.random.Generator, rows: int, trained_on: np.ndarray | None, most: float
) -> np.ndarray | None:
    """At `most` so many of the rows to train on, or None for all rows."""
    if (rows if trained_on is None else len(trained_on)) <= most:
        return trained_on
    return rng.choice(rows if trained_on is None else trained_on, int(most), replace=False)

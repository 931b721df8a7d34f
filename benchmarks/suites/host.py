"""What a sweep costs the host, for a network so small that an accelerator's share is negligible.

It takes an accelerator's paths, with the CPU as the device if there is no other, and counts the CPU
time of Python's own thread. The compiled programs run on other threads.
"""

import time
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np

import mvad_jax as mv

ROWS, FITS = 2048, (32, 1024)
X = np.random.default_rng(0).standard_normal((ROWS, 2), np.float32)
LABELS = np.where(np.arange(256) < 32, 0, -1)
JOBS = {
    "DERM, 16 steps": (mv.DERM(members=1, hidden=(1,), epochs=1), X, {}),
    "DERM, 256 steps": (mv.DERM(members=1, hidden=(1,), epochs=16), X, {}),
    "SPADE, 5 verdicts": (mv.SPADE(hidden=(1,), epochs=4, members=2), X[:256], {"labels": LABELS}),
    "RDA, 4 rounds": (mv.RDA(hidden=(1,), epochs=4, rounds=4), X[:256], {}),
}


def run(data: Path) -> None:
    with mock.patch.object(jax, "default_backend", _gpu):
        for label, job in JOBS.items():
            costs = (f"{host_seconds(*job, fits):.3f} s for {fits:,} fits" for fits in FITS)
            print(f"{label}:", ", ".join(costs), flush=True)
    jax.clear_caches()  # Later suites must not meet programs that were traced for an accelerator.


def host_seconds(detector: mv.Detector, x: np.ndarray, known: dict[str, Any], fits: int) -> float:
    """Of a second run, which compiles nothing."""
    for _ in range(2):
        began = time.thread_time()
        mv.sweep(detector, x, {"random_state": range(fits)}, **known)
    return time.thread_time() - began


def _gpu() -> str:
    """A mock would record every call, and be timed with the rest."""
    return "gpu"

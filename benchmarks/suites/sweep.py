"""Sweeps beside batched PyTorch and a loop over PyOD, and training beside a bare matrix product."""

import functools
import itertools
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np
from pyod.models.auto_encoder import AutoEncoder

import mvad_jax as mv
from benchmarks.measure import compare, seconds
from benchmarks.torch_derm import HIDDEN, TorchDERM

FLOORS, SEEDS = (0.0, 0.025, 0.1, 0.4), range(8)
GRID = {"loss_floor": FLOORS, "random_state": SEEDS}


def run(data: Path) -> None:
    x = normal_rows(5120, 32)
    against_pytorch(x, epochs=10)
    against_pytorch(normal_rows(2048, 10), epochs=25, hidden=(16, 8))
    few = x[:2000]
    peer = functools.partial(AutoEncoder, epoch_num=5, batch_norm=False, dropout_rate=0, verbose=0)
    compare(
        "32 single autoencoders at batch 32, against a loop over PyOD",
        lambda: mv.sweep(mv.DERM(members=1, hidden=HIDDEN, epochs=5, batch_size=32), few, GRID),
        lambda: [peer(random_state=seed).fit(few) for _ in FLOORS for seed in SEEDS],
        repeats=1,
    )
    for label, rows, hidden, fits, epochs in [
        ("32 small fits", x, HIDDEN, 32, 20),
        ("8 fits of 256-256-128", normal_rows(5120, 256), (256, 128), 8, 8),
        ("One fit of 784-400-200", normal_rows(5120, 784), (400, 200), 1, 12),
    ]:
        detector = mv.DERM(hidden=hidden, epochs=epochs)
        job = functools.partial(mv.sweep, detector, rows, {"random_state": range(fits)})
        against_a_product(label, job, fits * operations(*rows.shape, hidden, epochs))


def against_pytorch(x: np.ndarray, epochs: int, hidden: Sequence[int] = HIDDEN) -> None:
    floors = [floor for floor in FLOORS for _ in SEEDS]
    compare(
        f"32 fits of {x.shape[1]}-{hidden[0]}-{hidden[1]}, against batched PyTorch",
        lambda: mv.sweep(mv.DERM(hidden=hidden, epochs=epochs), x, GRID),
        functools.partial(TorchDERM(x, 2, floors, True, hidden).fit, epochs),
    )


def against_a_product(label: str, job: Callable[[], object], operations: float) -> None:
    """The best of three each way. The job's time includes its encoding, scoring and table."""
    square, product = jax.device_put(normal_rows(2048, 2048)), jax.jit(lambda a: a @ a)
    job()
    ours, bound, cores = 0.0, 0.0, 0.0
    for _ in range(3):
        quickest = min(seconds(lambda: product(square).block_until_ready()) for _ in range(4))
        began = time.process_time()
        taken = seconds(job)
        cores = (time.process_time() - began) / taken
        ours, bound = max(ours, operations / taken), max(bound, 2 * 2048**3 / quickest)
    print(
        f"{label}: {ours / 1e9:.0f} GFLOP/s on {cores:.1f} cores, {ours / bound:.0%} of the "
        f"{bound / 1e9:.0f} of a large product",
        flush=True,
    )


def operations(rows: int, columns: int, hidden: Sequence[int], epochs: int) -> float:
    """In the products of one fit of two members. The first layer has no gradient for its input."""
    widths = [columns, *hidden, *hidden[-2::-1], columns]
    layers = [math.prod(pair) for pair in itertools.pairwise(widths)]
    training, scoring = 6 * sum(layers) - 2 * layers[0], 2 * sum(layers)
    return 2 * rows * (epochs * training + scoring)


def normal_rows(rows: int, columns: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((rows, columns), np.float32)

"""DERM beside PyOD's AutoEncoder and a batched PyTorch ensemble, on equal work."""

import functools
from pathlib import Path

import numpy as np
from pyod.models.auto_encoder import AutoEncoder

import mvad_jax as mv
from benchmarks.measure import compare, in_new_process
from benchmarks.torch_derm import HIDDEN, TorchDERM

PYOD = "from pyod.models.auto_encoder import AutoEncoder; AutoEncoder(verbose=0)"
OURS = "import mvad_jax; mvad_jax.DERM()"


def run(data: Path) -> None:
    x = np.random.default_rng(0).standard_normal((20_000, 32), np.float32)

    def ours(members: int, epochs: int, batch_size: int) -> mv.DERM:
        return mv.DERM(members=members, hidden=HIDDEN, epochs=epochs, batch_size=batch_size).fit(x)

    def pyod(epochs: int) -> AutoEncoder:
        return AutoEncoder(epoch_num=epochs, batch_norm=False, dropout_rate=0, verbose=0).fit(x)

    compare("Training 1 autoencoder, against PyOD", lambda: ours(1, 5, 32), lambda: pyod(5))
    for members in (2, 8):
        compare(
            f"Training {members} autoencoders, against batched PyTorch",
            functools.partial(ours, members, 20, 128),
            functools.partial(TorchDERM(x, members).fit, 20),
        )
    mine, theirs = ours(1, 1, 32).decision_function, pyod(1).decision_function
    compare("Scoring 20,000 rows, against PyOD", lambda: mine(x), lambda: theirs(x), repeats=7)
    rows = x[:300, None]
    compare(
        "Scoring 300 rows one at a time, against PyOD",
        lambda: [mine(row) for row in rows],
        lambda: [theirs(row) for row in rows],
        repeats=7,
    )
    compare(
        "A first fit of 2,000 x 21 in a new process, against PyOD",
        lambda: in_new_process(fit_source(OURS, (2_000, 21))),
        lambda: in_new_process(fit_source(PYOD, (2_000, 21))),
    )
    for shape in ((1_000_000, 32), (500, 5_000)):
        print(f"Fitting and scoring {shape} in float64:", in_new_process(fit_source(OURS, shape)))


def fit_source(detector: str, shape: tuple[int, int]) -> str:
    return f"import numpy; {detector}.fit(numpy.random.default_rng(0).normal(size={shape}))"

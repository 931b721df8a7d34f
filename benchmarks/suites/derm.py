"""DERM beside PyOD's AutoEncoder and a batched PyTorch ensemble, on equal work."""

import functools
import itertools
from pathlib import Path

import numpy as np
import torch
from pyod.models.auto_encoder import AutoEncoder

import mvad_jax as mv
from benchmarks.measure import compare, in_new_process

HIDDEN = (64, 32)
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
            functools.partial(pytorch_ensemble, torch.from_numpy(x), members, 20, 128),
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


def pytorch_ensemble(x: torch.Tensor, members: int, epochs: int, batch_size: int) -> torch.Tensor:
    """All members in one batched product a layer, with fused Adam. It adds no input noise."""
    widths = [x.shape[1], *HIDDEN, *HIDDEN[-2::-1], x.shape[1]]
    layers = [
        (torch.randn(members, inputs, outputs) * inputs**-0.5, torch.zeros(members, 1, outputs))
        for inputs, outputs in itertools.pairwise(widths)
    ]
    adam = torch.optim.Adam([p.requires_grad_() for layer in layers for p in layer], fused=True)

    def row_losses(rows: torch.Tensor) -> torch.Tensor:
        hidden = rows.expand(members, *rows.shape)
        for kernel, bias in layers[:-1]:
            hidden = bias.baddbmm(hidden, kernel).relu_()
        kernel, bias = layers[-1]
        return (bias.baddbmm(hidden, kernel) - rows).square().sum((0, 2))

    for _ in range(epochs):
        for rows in x[torch.randperm(len(x))].split(batch_size):
            adam.zero_grad()
            row_losses(rows).log().mean().backward()
            adam.step()
    with torch.inference_mode():
        return torch.cat([row_losses(rows) for rows in x.split(2048)])

"""Ensembles and sweeps on one GPU, beside PyTorch with torch.compile and with CUDA graphs."""

import functools
from pathlib import Path

import jax
import torch

import mvad_jax as mv
from benchmarks.measure import compare
from benchmarks.suites import sweep
from benchmarks.torch_derm import HIDDEN, TorchDERM

EPOCHS = 50


def run(data: Path) -> None:
    if jax.default_backend() != "gpu" or not torch.cuda.is_available():
        print("Skipping the GPU suite: it needs CUDA builds of both JAX and PyTorch, and a GPU")
        return
    torch.set_float32_matmul_precision("high")  # TF32, which is JAX's default.
    for mode in ("compile", "graph"):
        against_pytorch("cuda", mode)


def against_pytorch(device: str, mode: str, epochs: int = EPOCHS) -> None:
    x = sweep.normal_rows(20_480, 32)
    for members in (2, 8, 64):
        compare(
            f"An ensemble of {members}, against batched PyTorch ({mode})",
            functools.partial(mv.DERM(members=members, hidden=HIDDEN, epochs=epochs).fit, x),
            functools.partial(TorchDERM(x, members, device=device, mode=mode).fit, epochs),
        )
    sweep.against_pytorch(x, epochs, device, mode)

"""CGAE and MultiVAE beside the same models in batched PyTorch, and their growth with the rows."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize

import mvad_jax as mv
from benchmarks.measure import compare, in_new_process

VIEWS, WIDTH, HIDDEN, CODE, BINS, BATCH = 3, 20, 64, 16, 8, 64
ROWS, EPOCHS = 2048, 60
FIT = """
import numpy, mvad_jax
rng = numpy.random.default_rng(0)
shared = rng.normal(size=({rows}, 4))
views = [shared @ rng.normal(size=(4, 20)) + rng.normal(size=({rows}, 20)) for _ in range(3)]
mvad_jax.{method}().fit(views)
"""

Network = Callable[[torch.Tensor], torch.Tensor]


def run(data: Path) -> None:
    views = np.random.default_rng(0).standard_normal((VIEWS, ROWS, WIDTH), np.float32)
    for method, peer in (("CGAE", pytorch_cgae), ("MultiVAE", pytorch_multivae)):
        detector = getattr(mv, method)(hidden=(HIDDEN, CODE), epochs=EPOCHS, batch_size=BATCH)
        compare(
            f"{method}'s whole fit, against training alone in batched PyTorch",
            functools.partial(detector.fit, list(views)),
            functools.partial(peer, torch.from_numpy(views)),
        )
    for method, rows in (
        ("CGAE", 250_000),
        ("CGAE", 500_000),
        ("CGAE", 10**6),
        ("MultiVAE", 10**6),
    ):
        cost = in_new_process(FIT.format(method=method, rows=rows))
        print(f"{method}, fitting and scoring {rows:,} rows in a new process:", cost, flush=True)


def pytorch_cgae(x: torch.Tensor) -> None:
    """The default loss, with every view in one batched product a layer."""
    weights: list[torch.Tensor] = []
    encode, decode = _network(weights, WIDTH, CODE), _network(weights, CODE, BINS * WIDTH)
    edges = x.quantile(torch.arange(1, BINS) / BINS, dim=1, keepdim=True)
    bins = (x > edges).sum(0)

    def loss(rows: torch.Tensor) -> torch.Tensor:
        codes = normalize(encode(_noisy(x[:, rows], 0.3)), dim=-1)
        total = codes.sum(0)
        sources = torch.cat([codes, normalize(total - codes, dim=-1)], 1) * CODE**0.5
        logits = decode(_noisy(sources, 0.5)).view(VIEWS, -1, BINS, WIDTH)
        logits = logits - torch.rand_like(logits).clamp_(1e-7).log_().neg_().log_()
        chosen = logits.log_softmax(2).gather(2, bins[:, rows].repeat(1, 2, 1)[:, :, None])
        own, cross = -chosen.view(VIEWS, 2, -1).mean((0, 2))
        distances = (VIEWS**2 - total.square().sum(1)).mean()
        return 0.3 * own + cross + 0.4 * distances / (VIEWS * (VIEWS - 1))

    _train(weights, loss)


def pytorch_multivae(x: torch.Tensor) -> None:
    """The default loss, with every view decoded from every code in one batched product a layer."""
    weights: list[torch.Tensor] = []
    encode, decode = _network(weights, WIDTH, 2 * CODE), _network(weights, CODE, WIDTH)
    pair_weights = 1 - 0.7 * torch.eye(VIEWS)

    def loss(rows: torch.Tensor) -> torch.Tensor:
        batch = x[:, rows]
        mean, log_variance = encode(_noisy(batch, 0.3)).chunk(2, -1)
        codes = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        decoded = decode(codes.view(1, -1, CODE).expand(VIEWS, -1, -1))
        errors = (decoded.view(VIEWS, *batch.shape) - batch[:, None]).square().mean((2, 3))
        divergence = (mean.square() + log_variance.expm1() - log_variance).sum() / BATCH
        return ((pair_weights * errors).sum() + 0.01 * divergence) / (2 * VIEWS)

    _train(weights, loss)


def _network(weights: list[torch.Tensor], inputs: int, outputs: int) -> Network:
    """Two layers for each view. Their parameters are added to `weights`."""
    first, second = (
        torch.randn(VIEWS, a, b) / a**0.5 for a, b in ((inputs, HIDDEN), (HIDDEN, outputs))
    )
    inner, outer = torch.zeros(VIEWS, 1, HIDDEN), torch.zeros(VIEWS, 1, outputs)
    weights.extend(weight.requires_grad_() for weight in (first, second, inner, outer))
    return lambda x: outer.baddbmm(inner.baddbmm(x, first).relu_(), second)


def _noisy(x: torch.Tensor, deviation: float) -> torch.Tensor:
    return x.add(torch.randn_like(x), alpha=deviation)


def _train(weights: list[torch.Tensor], loss: Network) -> None:
    adam = torch.optim.Adam(weights, 3e-3, fused=True)
    for _ in range(EPOCHS):
        for rows in torch.randperm(ROWS).split(BATCH):
            adam.zero_grad()
            loss(rows).backward()
            adam.step()

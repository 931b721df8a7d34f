"""dCVAE against PyOD's VAE on all of MNIST, and the VAE against tight PyTorch on equal work."""

import functools
import math
from pathlib import Path

import numpy as np
import torch
from pyod.models.vae import VAE
from sklearn.metrics import roc_auc_score
from torch import nn

import mvad_jax as mv
from benchmarks.measure import compare, seconds

_LEFT_OUT = 0
_CODE = 16
_BATCH = 128


def run(data: Path) -> None:
    train, test = (np.load(data / "images" / f"mnist_{part}.npz") for part in ("train", "test"))
    equal_work(train["X"][: 50 * _BATCH])
    against_pyod(train["X"], train["y"], test["X"], test["y"])


def equal_work(images: np.ndarray) -> None:
    """The same layers, loss, batch size and epochs, then one scoring pass."""
    for network, hidden, epochs in (("dense", (256, 128), 10), ("convolutional", (128,), 4)):
        settings = {"network": network, "hidden": (*hidden, _CODE), "epochs": epochs}
        ours = mv.VAE(likelihood="bernoulli", scoring="elbo", dropout=0, **settings)
        peer = functools.partial(tight_pytorch, images, network, epochs)
        compare(f"{network} VAE against PyTorch", functools.partial(ours.fit, images), peer)


def against_pyod(
    images: np.ndarray, digits: np.ndarray, test_images: np.ndarray, test_digits: np.ndarray
) -> None:
    """Default settings, one run each, compiling included.

    An AUROC needs a digit that training never saw. Other images, drawn at random, take the place
    of that digit's, so that both still train on 60,000.
    """
    seen = np.flatnonzero(digits != _LEFT_OUT)
    rows = np.resize(np.random.default_rng(0).permutation(seen), len(images))
    images, digits, truth = images[rows], digits[rows], test_digits == _LEFT_OUT

    ours, peer = mv.DCVAE(), VAE(verbose=0)
    mine = seconds(lambda: ours.fit(images, condition=digits))
    auroc = roc_auc_score(truth, ours.decision_function(test_images))
    print(f"dCVAE on {len(images):,} images: {mine:.3g} s, AUROC {auroc:.3f}", flush=True)
    theirs = seconds(lambda: peer.fit(_flat(images)))
    auroc = roc_auc_score(truth, peer.decision_function(_flat(test_images)))
    print(f"PyOD's VAE: {theirs:.3g} s, AUROC {auroc:.3f}, {theirs / mine:.1f} times as long")


def tight_pytorch(images: np.ndarray, network: str, epochs: int) -> None:
    """No data loader, fused Adam, and channels last, which is the faster layout on a CPU."""
    rows = torch.from_numpy(images[:, None] / np.float32(255))
    encoder, decoder = (m.to(memory_format=torch.channels_last) for m in _networks(network))
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], fused=True)

    def losses(batch: torch.Tensor, sampled: bool) -> torch.Tensor:
        mean, log_variance = encoder(batch).chunk(2, 1)
        code = mean + (log_variance / 2).exp() * torch.randn_like(mean) if sampled else mean
        errors = nn.functional.binary_cross_entropy_with_logits(
            decoder(code).flatten(1), batch.flatten(1), reduction="none"
        )
        return errors.sum(1) + (mean**2 + log_variance.expm1() - log_variance).sum(1) / 2

    for _ in range(epochs):
        for chosen in torch.randperm(len(rows)).split(_BATCH):
            optimizer.zero_grad()
            losses(rows[chosen], sampled=True).mean().backward()
            optimizer.step()
    with torch.no_grad():
        for batch in rows.split(512):
            losses(batch, sampled=False)


def _networks(network: str) -> tuple[nn.Module, nn.Module]:
    if network == "dense":
        encoder = [nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128)]
        decoder = [nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, 784)]
    else:
        seed = (32, 7, 7)
        encoder = [nn.Conv2d(1, 16, 4, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU()]
        encoder += [nn.Flatten(), nn.Linear(math.prod(seed), 128)]
        decoder = [nn.Linear(128, math.prod(seed)), nn.ReLU(), nn.Unflatten(1, seed)]
        decoder += [nn.ConvTranspose2d(32, 16, 4, 2, 1), nn.ReLU()]
        decoder += [nn.ConvTranspose2d(16, 1, 4, 2, 1)]
    return (
        nn.Sequential(*encoder, nn.ReLU(), nn.Linear(128, 2 * _CODE)),
        nn.Sequential(nn.Linear(_CODE, 128), nn.ReLU(), *decoder),
    )


def _flat(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1) / np.float32(255)

"""What is timed, on generated data. A new case is a function of the `Size` in `CASES`.

Each process takes its trials in this order, so those that matter least come last.
"""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import mvad_jax as mv
from benchmarks import backbone, workloads
from benchmarks.gpu.trials import Job, Trial

COLUMNS, HIDDEN, SIDE = 32, (64, 32), 28
_MOST_FITS_ON_THE_CPU = 8
_COMPARED_ROWS = 1000


class Size(NamedTuple):
    rows: int
    images: int
    scored_rows: int
    epochs: int | None
    """Of the main jobs. None leaves each its default."""
    member_epochs: int
    """Of the ensembles and sweeps."""
    fits: tuple[int, ...]
    compiled_fits: tuple[int, ...]
    """Where the peer also runs under `torch.compile`, which takes long to start."""
    photographs: int
    backbone_blocks: int


FULL = Size(20_480, 2048, 2**22, None, 25, (1, 8, 64, 1024), (1024, 8, 64, 1), 256, 12)
QUICK = Size(512, 64, 2**14, 1, 1, (1, 8), (), 2, 1)


def table(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Columns with four hidden factors. One row in 50 has another row's values in four columns."""
    rng, truth = np.random.default_rng(0), np.arange(rows) % 50 == 0
    x = rng.standard_normal((rows, 4), np.float32) @ rng.standard_normal((4, COLUMNS), np.float32)
    x += rng.standard_normal(x.shape, np.float32)
    x[truth, :4] = x[rng.integers(rows, size=truth.sum()), :4]
    return x, truth


def images(count: int) -> tuple[np.ndarray, np.ndarray]:
    """A bright bar across a noisy gradient. One image in 50 also has a faint upright line."""
    rng, truth = np.random.default_rng(0), np.arange(count) % 50 == 0
    x = rng.integers(0, 40, (count, SIDE, SIDE)) + 3 * np.arange(SIDE)[:, None]
    for image, odd, place in zip(x, truth, rng.integers(SIDE - 2, size=count), strict=True):
        image[place : place + 2] += 80
        image[:, place] += 40 * odd
    return x.astype(np.uint8), truth


MAIN_JOBS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "The default, on a table": ("AutoDetector", "table", {}),
    "DERM": ("DERM", "table", {}),
    "SRR": ("SRR", "table", {}),
    "SPADE": ("SPADE", "table", {}),
    "CGAE, on two views": ("CGAE", "views", {}),
    "RDA, on images": ("RDA", "images", {}),
    "SRR, on images": ("SRR", "images", {"representation": "rotation"}),
    "DCVAE, convolutional": ("DCVAE", "images", {"network": "convolutional"}),
}


def main_jobs(size: Size, folder: Path) -> Iterator[Trial]:
    for case in MAIN_JOBS:
        fit = functools.partial(_fit, case, size, folder / f"{case}.mvad")
        yield Trial(case, "device", functools.partial(fit, saves=True))
        yield Trial(case, "cpu", functools.partial(fit, saves=False), "The CPU")


def _fit(case: str, size: Size, model: Path, saves: bool) -> Job:
    """The device saves its model and scores, and the CPU then scores with that model too."""
    from sklearn.metrics import roc_auc_score

    name, kind, settings = MAIN_JOBS[case]
    x, truth = images(size.images) if kind == "images" else table(size.rows)
    rows, few = x, x[:_COMPARED_ROWS]
    if kind == "views":
        rows, few = (np.array_split(part, 2, axis=1) for part in (rows, few))
    known = {}
    if name == "SPADE":
        known = {"labels": np.where(np.arange(len(x)) < len(x) // 10, truth, -1)}
    if name == "DCVAE":
        known = {"condition": workloads.conditions(len(x))}
    detector = getattr(mv, name)(progress=False, **settings)
    if size.epochs and "epochs" in detector.get_params():
        detector.set_params(epochs=size.epochs)

    def judge(fitted: mv.Detector) -> dict[str, float]:
        figures = {"auroc": roc_auc_score(truth, fitted.decision_scores_)}
        scores = model.with_suffix(".npy")
        if saves:
            fitted.save(model)
            np.save(scores, fitted.decision_function(few))
        elif scores.exists():
            ours = mv.load(model).decision_function(few)
            figures["gap"] = float(np.abs(ours - np.load(scores)).max() / ours.std())
        return figures

    return Job(lambda: detector.fit(rows, **known), judge)


def scoring(size: Size, folder: Path) -> Iterator[Trial]:
    rows = size.scored_rows
    for case, encoded in ((f"Scoring {rows:,} rows", False), ("The same, already encoded", True)):
        score = functools.partial(_score, rows, encoded)
        yield Trial(case, "device", score)
        yield Trial(case, "device", functools.partial(_transfer, rows), "Their transfer alone")
        yield Trial(case, "cpu", score, "The CPU")


def _score(rows: int, encoded: bool) -> Job:
    x = table(rows)[0]
    detector = mv.DERM(epochs=1, progress=False).fit(x[:100])
    if encoded:
        return Job(functools.partial(detector.fitted_.scorer.scores, detector.encode(x)))
    return Job(functools.partial(detector.decision_function, x))


def _transfer(rows: int) -> Job:
    import jax

    x = table(rows)[0]
    return Job(lambda: jax.device_put(x, may_alias=False).block_until_ready())


def backbones(size: Size, folder: Path) -> Iterator[Trial]:
    case = f"The backbone, on {size.photographs} photographs"
    yield Trial(case, "device", functools.partial(_our_backbone, size))
    yield Trial(case, "pytorch", functools.partial(_peer_backbone, size), "The same in PyTorch")


def _our_backbone(size: Size) -> Job:
    untrained = backbone.untrained(size.backbone_blocks)
    return Job(backbone.through_backbone(untrained, backbone.photographs(size.photographs)))


def _peer_backbone(size: Size) -> Job:
    from benchmarks.torch_photos import Transformer

    peer = Transformer(size.backbone_blocks, _torch_device(size))
    return Job(functools.partial(peer.tokens, backbone.photographs(size.photographs), 32))


def _torch_device(size: Size) -> str:
    import torch

    if size != QUICK and not torch.cuda.is_available():
        raise RuntimeError("this PyTorch finds no GPU")
    return "cuda" if torch.cuda.is_available() else "cpu"


def many_fits(size: Size, folder: Path) -> Iterator[Trial]:
    for fits in size.fits:
        for case, shape in _shapes(fits).items():
            ours = functools.partial(_ours, size, *shape)
            yield Trial(case, "device", ours)
            peer = functools.partial(_peer, size, *shape, compiled=False)
            yield Trial(case, "pytorch", peer, "PyTorch with a CUDA graph")
            if fits <= _MOST_FITS_ON_THE_CPU:
                yield Trial(case, "cpu", ours, "The CPU")


def compiled_peers(size: Size, folder: Path) -> Iterator[Trial]:
    for fits in size.compiled_fits:
        for case, shape in _shapes(fits).items():
            peer = functools.partial(_peer, size, *shape, compiled=True)
            yield Trial(case, "pytorch", peer, "The same under torch.compile")


def _shapes(count: int) -> dict[str, tuple[int, int]]:
    """The fits, and the autoencoders in each."""
    return {f"A sweep of {count:,}": (count, 2), f"An ensemble of {count:,}": (1, count)}


def _ours(size: Size, fits: int, members: int) -> Job:
    detector = mv.DERM(members=members, hidden=HIDDEN, epochs=size.member_epochs, progress=False)
    grid = {"random_state": range(fits)}
    return Job(functools.partial(mv.sweep, detector, table(size.rows)[0], grid))


def _peer(size: Size, fits: int, members: int, compiled: bool) -> Job:
    from benchmarks.torch_derm import TorchDERM

    x, device = table(size.rows)[0], _torch_device(size)
    floors = [mv.DERM.loss_floor] * fits
    peer = functools.cache(
        lambda: TorchDERM(x / x.std(0), members, floors, True, HIDDEN, device, compiled)
    )
    return Job(lambda: peer().fit(size.member_epochs))


CASES: list[Callable[[Size, Path], Iterator[Trial]]] = [
    many_fits,
    main_jobs,
    backbones,
    scoring,
    compiled_peers,
]

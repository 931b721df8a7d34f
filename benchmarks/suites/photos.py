"""Photographs beside PatchCore, and the backbone beside the same blocks in PyTorch.

All of PatchCore takes many minutes, so each of its steps is timed on a part and scaled up.
"""

import functools
from pathlib import Path

import numpy as np
import torch

from benchmarks import torch_photos
from benchmarks.backbone import photographs, through_backbone
from benchmarks.measure import compare, in_new_process, seconds
from mvad_jax.methods.patches.backbone import Backbone

OURS = """
import mvad_jax as mv
mv.AutoDetector(contamination=0).fit({train!r}).decision_function({test!r})
"""
_BATCH, _GREEDY_STEPS = 8, 100


def run(data: Path) -> None:
    backbone = Backbone.load(None, None)  # Fetches the weights before any clock starts.
    pixels, peer = photographs(16), torch_photos.Transformer()
    peer.tokens(pixels[:1], 1)
    size = min((1, 4, 16), key=lambda size: seconds(lambda: peer.tokens(pixels, size)))
    compare(
        f"The backbone on 16 photographs, against PyTorch at its best batch of {size}",
        through_backbone(backbone, pixels),
        functools.partial(peer.tokens, pixels, size),
    )
    for train in sorted(data.glob("photos/*/train")):
        test = train.parent / "test"
        ours = in_new_process(OURS.format(train=str(train), test=str(test)))
        files = sorted(train.iterdir())
        steps = patchcore_seconds(files, len([*test.glob("*/*")]))
        total, listed = sum(steps.values()), ", ".join(f"{n} {s:.0f} s" for n, s in steps.items())
        print(
            f"{train.parent.name}: ours {ours} in a new process; PatchCore {total:.0f} s "
            f"({listed}); {total / ours.seconds:.1f} times as fast, or "
            f"{(total - steps['coreset']) / ours.seconds:.1f} were its memory drawn at random",
            flush=True,
        )


def patchcore_seconds(train: list[Path], tested: int) -> dict[str, float]:
    model, patches = torch_photos.PatchCore(), len(train) * torch_photos.PATCHES
    features = model.features(train[:_BATCH])
    memory = torch.randn(int(torch_photos.CORESET_SHARE * patches), torch_photos.FEATURES)
    projected = torch.randn(patches, torch_photos.projected_width(patches))
    parts = {
        "features": (lambda: model.features(train[:_BATCH]), (len(train) + tested) / _BATCH),
        "coreset": (
            lambda: torch_photos.greedy_steps(projected, _GREEDY_STEPS),
            len(memory) / _GREEDY_STEPS,
        ),
        "search": (lambda: torch_photos.search(features[:4], memory), tested / 4),
    }
    return {
        name: times * float(np.min([seconds(job) for _ in range(2)]))
        for name, (job, times) in parts.items()
    }

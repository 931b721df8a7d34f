"""The `checkpoint` setting."""

import contextlib
import hashlib
from pathlib import Path
from typing import Any

import jax
import numpy as np

from mvad_jax.training import checkpointing

_NO_EFFECT_ON_TRAINING = ("checkpoint", "progress")


def resuming(detector: Any, data: Any) -> contextlib.AbstractContextManager[None]:
    """Checkpoint to a subfolder named for the settings and the data, so no other fit resumes it."""
    if detector.checkpoint is None:
        return contextlib.nullcontext()
    if detector.random_state is None:
        raise ValueError("checkpoint needs a random_state, or a resumed fit would differ")
    digest = hashlib.sha256(type(detector).__name__.encode())
    for name, value in detector.get_params().items():
        if name not in _NO_EFFECT_ON_TRAINING:
            digest.update(f"{name}={_lasting_name(value)}".encode())
    for leaf in jax.tree.leaves(data):
        digest.update(str(leaf.shape).encode())
        digest.update(np.ascontiguousarray(leaf).data)
    return checkpointing(Path(detector.checkpoint) / digest.hexdigest()[:16])


def _lasting_name(value: Any) -> str:
    """A function's repr holds its address, which another process would not share."""
    return getattr(value, "__qualname__", None) or repr(value)

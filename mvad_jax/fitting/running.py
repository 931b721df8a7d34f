"""Seeing fits through, alone or together, on their devices and with their checkpoints."""

import contextlib
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from mvad_jax.fitting.devices import training_mesh
from mvad_jax.fitting.sampling import held_in_memory
from mvad_jax.fitting.task import Task
from mvad_jax.training import DivergenceError, checkpointing, train_together

if TYPE_CHECKING:
    from mvad_jax.detectors.base import Detector

RUNNING_SETTINGS = ("checkpoint", "devices", "progress")
"""They say where and how visibly a fit runs, and leave its result alone."""


def fit_together(detectors: Sequence["Detector"], task: Task) -> dict["Detector", DivergenceError]:
    """Fit every detector to `task`, under the first one's `RUNNING_SETTINGS`. Returns failures."""
    lead = detectors[0]
    task = held_in_memory(task, lead._typed)
    mesh = training_mesh(lead.devices, len(detectors))
    if mesh and mesh.is_multi_process:
        _check_processes_agree(_fingerprint(detectors, task, "several processes need"))
    fittings = {detector: detector._fitting(task) for detector in detectors}
    outcomes: dict[Detector, Any] = dict.fromkeys(detectors)  # None starts a generator.
    failures = {}
    with _resuming(detectors, task):
        while outcomes:
            runs = {}
            for detector, outcome in outcomes.items():
                fitting = fittings[detector]
                resume = fitting.throw if isinstance(outcome, DivergenceError) else fitting.send
                try:
                    runs[detector] = detector._adapted(resume(outcome))
                except StopIteration:
                    pass
                except DivergenceError as error:
                    failures[detector] = error
            results = train_together(
                list(runs.values()), mesh=mesh, whole_batches=True, progress=lead.progress
            )
            outcomes = dict(zip(runs, results, strict=True))
    return failures


def _resuming(
    detectors: Sequence["Detector"], task: Task
) -> contextlib.AbstractContextManager[None]:
    """Checkpoint to a subfolder named for the settings and the data, so no other fit resumes it."""
    if (folder := detectors[0].checkpoint) is None:
        return contextlib.nullcontext()
    return checkpointing(Path(folder) / _fingerprint(detectors, task, "checkpoint needs").hex())


def _check_processes_agree(fingerprint: bytes) -> None:
    everyone = multihost_utils.process_allgather(np.frombuffer(fingerprint, np.uint8))
    if (everyone != everyone[:1]).any():
        raise ValueError(
            "every process must fit the same settings to the same input, and each then trains on "
            "its share of every batch; for processes that hold different rows, use training.train"
        )


def _fingerprint(detectors: Sequence["Detector"], task: Task, who_needs: str) -> bytes:
    digest = hashlib.sha256()
    for detector in detectors:
        if detector.random_state is None:
            raise ValueError(f"{who_needs} a random_state, or no two runs of a fit would agree")
        digest.update(type(detector).__name__.encode())
        for name, value in detector.get_params().items():
            if name not in RUNNING_SETTINGS:
                digest.update(f"{name}={_lasting_name(value)}".encode())
    features = task.encoded(detectors[0]._fit_encoder, None).features
    for leaf in jax.tree.leaves((features, task.known)):
        digest.update(str(leaf.shape).encode())
        digest.update(np.ascontiguousarray(leaf).data)
    if task.whole is not None:
        digest.update(task.whole.stream.identity())
    return digest.digest()[:8]


def _lasting_name(value: Any) -> str:
    """A function's repr holds its address, which another process would not share."""
    return getattr(value, "__qualname__", None) or repr(value)

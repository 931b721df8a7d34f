"""Seeing fits through, alone or together, on their devices and with their checkpoints."""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from mvad_jax.cores import usable_cores
from mvad_jax.data.notices import tell
from mvad_jax.fitting.devices import Devices, scoring_devices, training_mesh
from mvad_jax.fitting.fit import Job, fit
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.identity import described
from mvad_jax.fitting.training_set import TrainingSet
from mvad_jax.training import (
    DivergenceError,
    Run,
    checkpointing,
    in_bfloat16,
    train_together,
    with_optimizer,
)
from mvad_jax.training.branches import complete_at_once
from mvad_jax.training.calls import Call, answer
from mvad_jax.training.devices import on_accelerator
from mvad_jax.training.sharing import sharing
from mvad_jax.training.together import Branches

RUNNING_SETTINGS = ("checkpoint", "devices", "progress")
"""They say where and how visibly a fit runs, and leave its result alone."""


def fit_together(
    jobs: Sequence[Job],
    given: TrainingSet,
    checkpoint: str | os.PathLike[str] | None,
    devices: Devices,
    progress: bool,
) -> list[Fitted | DivergenceError]:
    """Each job's result. Once they all wait, their calls or else their runs are done together."""
    mesh = training_mesh(devices, len(jobs))
    if mesh and mesh.is_multi_process:
        _check_processes_agree(_fingerprint(jobs, given, "several processes need"))
    fits = [fit(job, given, scoring_devices(devices)) for job in jobs]
    outcomes: dict[int, Any] = dict.fromkeys(range(len(jobs)))  # None starts a generator.
    branching = len(jobs) == 1 and not mesh and checkpoint is None and _can_branch(jobs[0])
    results, untrained = {}, set(outcomes)
    with contextlib.ExitStack() as stack:
        if len(jobs) > 1:
            stack.enter_context(sharing())
        if checkpoint is not None:  # Named for the settings and data, so no other fit resumes it.
            folder = Path(checkpoint) / _fingerprint(jobs, given, "checkpoint needs").hex()
            stack.enter_context(checkpointing(folder))
        runs: dict[int, Run] = {}
        while outcomes or runs:
            calls = {}
            for at, outcome in outcomes.items():
                resume = fits[at].throw if isinstance(outcome, DivergenceError) else fits[at].send
                try:
                    run = resume(outcome)
                    while isinstance(run, Branches):
                        run = fits[at].send(complete_at_once(run, progress) if branching else None)
                except StopIteration as finished:
                    results[at] = finished.value
                except DivergenceError as error:
                    results[at] = error
                else:
                    if isinstance(run, Call):
                        calls[at] = run
                    else:
                        runs[at] = _as_asked(run, jobs[at])
                        untrained.discard(at)
            if calls:
                outcomes = answer(calls)
                continue
            places = sorted(runs)
            trained = train_together(
                [runs.pop(at) for at in places], mesh=mesh, whole_batches=True, progress=progress
            )
            outcomes = dict(zip(places, trained, strict=True))
    if idle := [jobs[at] for at in untrained if jobs[at].optimizer or jobs[at].callback]:
        tell(f"{idle[0].name} took no gradient steps, so it used no optimizer or callback")
    return [results[at] for at in range(len(jobs))]


def _can_branch(job: Job) -> bool:
    """Whether there is a second core for a fit whose runs need no change."""
    changed = job.optimizer or job.callback or job.bfloat16
    return not changed and not on_accelerator() and usable_cores() > 1


def _as_asked(run: Run, job: Job) -> Run:
    """A method's run with the user's optimiser, precision and callback."""
    if job.optimizer is not None:
        step = with_optimizer(run.step, job.optimizer)
        run = run._replace(step=step, state=run.state._replace(opt_state=None))
    return run._replace(
        step=in_bfloat16(run.step) if job.bfloat16 else run.step, callback=job.callback
    )


def _check_processes_agree(fingerprint: bytes) -> None:
    everyone = multihost_utils.process_allgather(np.frombuffer(fingerprint, np.uint8))
    if (everyone != everyone[:1]).any():
        raise ValueError(
            "every process must fit the same settings to the same input, and each then trains on "
            "its share of every batch; for processes that hold different rows, use training.train"
        )


def _fingerprint(jobs: Sequence[Job], given: TrainingSet, who_needs: str) -> bytes:
    if any(job.seed is None for job in jobs):
        raise ValueError(f"{who_needs} a random_state, or no two runs of a fit would agree")
    digest = hashlib.sha256(repr([(job.name, described(job.settings)) for job in jobs]).encode())
    features = given.encoded(jobs[0].plan.encoder, None).features
    for leaf in jax.tree.leaves((features, given.held_known)):
        digest.update(str(leaf.shape).encode())
        digest.update(np.ascontiguousarray(leaf).data)
    if given.rows.stream is not None:
        digest.update(given.rows.stream.identity())
    return digest.digest()[:8]

"""Timing jobs in processes that may fail, hang or run out of time without ending the run."""

import multiprocessing
import os
import statistics
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

_REPEATS, _REPEATING_SECONDS = 5, 1.0
OUT_OF_TIME = "not run: the time was up"


class Job(NamedTuple):
    """What is timed. `work` returns only once the device has finished."""

    work: Callable[[], Any]
    judge: Callable[[Any], dict[str, float]] = lambda result: {}
    """Gives further figures from what `work` returned."""


class Trial(NamedTuple):
    """One side of a case. Ours on the device has no `rival`, and the others are set beside it."""

    case: str
    process: str
    """A key of `PROCESSES`."""
    prepare: Callable[[], Job]
    """It is pickled, so it is a module's function or a partial of one. It is not timed."""
    rival: str = ""


class Process(NamedTuple):
    """The processes run one after another, so that each has the machine to itself."""

    environment: dict[str, str]
    start_up: Callable[[], object]
    """Readies the device before each trial."""
    weight: float
    """Its share of the time."""


Result = dict[str, float] | str
"""The seconds "cold" and "warm" and any other figures, or why there are none."""


def _start_jax() -> None:
    import jax
    import jax.numpy as jnp

    jax.clear_caches()  # So that a cold run owes nothing to an earlier trial.
    (jnp.ones((8, 8)) @ jnp.ones((8, 8))).block_until_ready()


def _start_torch() -> None:
    import torch

    torch.set_float32_matmul_precision("high")  # TF32, which is JAX's default.
    ones = torch.ones(8, 8, device="cuda" if torch.cuda.is_available() else "cpu")
    (ones @ ones).cpu()


PROCESSES = {
    "device": Process({}, _start_jax, 11),
    "cpu": Process({"JAX_PLATFORMS": "cpu"}, _start_jax, 5),
    "pytorch": Process({"JAX_PLATFORMS": "cpu"}, _start_torch, 4),
}


def run_all(
    trials: Sequence[Trial], seconds: float, longest: float
) -> Iterator[tuple[Trial, Result]]:
    """Every trial's result within `seconds`. A process leaves its spare time to the later ones."""
    end, weight_left = time.monotonic() + seconds, sum(p.weight for p in PROCESSES.values())
    for name, process in PROCESSES.items():
        now = time.monotonic()
        deadline = now + (end - now) * process.weight / weight_left
        weight_left -= process.weight
        waiting = [trial for trial in trials if trial.process == name]
        while waiting and time.monotonic() < deadline:
            yield from _until_one_fails(waiting, deadline, longest)
        yield from ((trial, OUT_OF_TIME) for trial in waiting)


def _until_one_fails(
    waiting: list[Trial], deadline: float, longest: float
) -> Iterator[tuple[Trial, Result]]:
    """Take trials off the list. After an error a GPU may refuse all further work of a process."""
    context = multiprocessing.get_context("spawn")
    results, sender = context.Pipe(duplex=False)
    worker = context.Process(target=_work, args=(list(waiting), sender))
    own = dict(os.environ)
    os.environ.update(PROCESSES[waiting[0].process].environment, JAX_ENABLE_COMPILATION_CACHE="0")
    try:
        worker.start()
    finally:
        os.environ.clear()
        os.environ.update(own)
    sender.close()
    try:
        result: Result = {}
        while waiting and not isinstance(result, str):
            limit = max(min(longest, deadline - time.monotonic()), 0)
            try:
                result = results.recv() if results.poll(limit) else f"stopped after {limit:.0f} s"
            except EOFError:
                worker.join()
                result = f"failed: its process ended with code {worker.exitcode}"
            yield waiting.pop(0), result
    finally:
        worker.kill()
        worker.join()


def _work(trials: list[Trial], results: Connection) -> None:
    try:
        for trial in trials:
            PROCESSES[trial.process].start_up()
            results.send(_measured(trial.prepare()))
    except Exception as error:
        traceback.print_exc()
        results.send(f"failed: {error!r}"[:120])


def _measured(job: Job) -> dict[str, float]:
    times: list[float] = []
    while len(times) < 2 or (len(times) <= _REPEATS and sum(times[1:]) < _REPEATING_SECONDS):
        start = time.perf_counter()
        result = job.work()
        times.append(time.perf_counter() - start)
    return {"cold": times[0], "warm": statistics.median(times[1:]), **job.judge(result)}

"""Parts of one fit that do not wait for each other, and so can each have a core."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mvad_jax.training.together import Branches, Training, complete


def side_by_side(*trainings: Training[Any]) -> Training[list[Any]]:
    """Each training's result. They share no generator, since they may run in any order."""
    if (results := (yield Branches(trainings))) is not None:
        return results
    results = []
    for training in trainings:
        results.append((yield from training))
    return results


def complete_at_once(branches: Branches, progress: bool) -> list[Any]:
    """One compiles while another trains. The first has this thread, and the progress bar."""
    cancelled = threading.Event()

    def advance(done: int, loss: float) -> None:
        if cancelled.is_set():
            raise KeyboardInterrupt

    first, *others = branches.trainings
    with ThreadPoolExecutor(len(others)) as pool:
        jobs = [pool.submit(complete, other, progress=advance) for other in others]
        try:
            return [complete(first, progress=progress), *(job.result() for job in jobs)]
        finally:
            cancelled.set()

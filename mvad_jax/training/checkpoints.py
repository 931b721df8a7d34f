"""Checkpoints that let an interrupted fit resume to the same result.

A resumed fit runs its host code again from the start, which is cheap and puts back every random
stream and all work between epochs. Only the compiled stretches between pauses are skipped.
"""

import contextlib
import contextvars
import itertools
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import numpy as np

from mvad_jax.training.batches import BatchSource
from mvad_jax.training.steps import TrainState

Progress = Iterator[tuple[TrainState, dict[str, np.ndarray]]]
"""States, each with the scalar diagnostics of the steps since the one before."""

SECONDS_BETWEEN_SAVES = 30.0
_WORTH_SAVING_SECONDS = 1.0

_stretch_folders = contextvars.ContextVar[Iterator[Path] | None]("stretch_folders", default=None)


@contextlib.contextmanager
def checkpointing(folder: str | Path) -> Iterator[None]:
    """Checkpoint every `train` in the block to `folder`, and resume from what is there.

    The block must do the same work each time. Its checkpoints are deleted once it completes.
    """
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    token = _stretch_folders.set(folder / f"stretch_{count}" for count in itertools.count())
    try:
        yield
    finally:
        _stretch_folders.reset(token)
    for stretch in folder.glob("stretch_*"):
        shutil.rmtree(stretch)
    with contextlib.suppress(OSError):  # It stays if it holds anything else.
        folder.rmdir()


def resumable(
    run: Callable[[TrainState, int], Progress], state: TrainState, batches: BatchSource, steps: int
) -> Progress:
    """`run(state, steps)`, less the steps that an active `checkpointing` has already saved."""
    if (folders := _stretch_folders.get()) is None:
        yield from run(state, steps)
        return
    folder, chunks = next(folders), []
    # Orbax gives a checkpoint its name, here the number of steps, only once it is whole.
    done = max((int(p.name) for p in folder.glob("*") if p.name.isdecimal()), default=0)
    if done:
        state, scalars = _restore(folder / str(done), state)
        for _ in range(done):
            batches.take(1, 1)
        chunks.append(scalars)
        yield state, scalars

    saved_at = time.monotonic()
    for state, scalars in run(state, steps - done):  # noqa: B020
        chunks.append(scalars)
        done += len(scalars["loss"])
        due = min(SECONDS_BETWEEN_SAVES, _WORTH_SAVING_SECONDS if done == steps else np.inf)
        if time.monotonic() - saved_at >= due:
            _save(folder / str(done), state, jax.tree.map(lambda *c: np.concatenate(c), *chunks))
            saved_at = time.monotonic()
        yield state, scalars


def _save(path: Path, state: TrainState, scalars: dict[str, np.ndarray]) -> None:
    import orbax.checkpoint

    earlier = list(path.parent.glob("*"))
    leaves = {str(at): np.asarray(x) for at, x in enumerate(jax.tree.leaves(state)) if x.size}
    with orbax.checkpoint.StandardCheckpointer() as checkpointer:
        checkpointer.save(path, {"leaves": leaves, "scalars": scalars})
    for other in earlier:
        shutil.rmtree(other, ignore_errors=True)


def _restore(path: Path, like: TrainState) -> tuple[TrainState, dict[str, np.ndarray]]:
    import orbax.checkpoint

    with orbax.checkpoint.PyTreeCheckpointer() as checkpointer:
        saved = checkpointer.restore(path)
    leaves, structure = jax.tree.flatten(like)
    restored = [saved["leaves"].get(str(at), leaf) for at, leaf in enumerate(leaves)]
    return jax.tree.unflatten(structure, restored), saved["scalars"]

"""Checkpoints that let an interrupted fit resume to the same result.

A resumed fit runs its host code again from the start, which is cheap and puts back every random
stream and all work between epochs. Only the compiled stretches between pauses are skipped.
"""

import contextlib
import contextvars
import hashlib
import itertools
import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from mvad_jax.training.batches import BatchSource
from mvad_jax.training.chunks import History, Progress, joined
from mvad_jax.training.devices import to_host
from mvad_jax.training.steps import TrainState

SECONDS_BETWEEN_SAVES = 30.0
_WORTH_SAVING_SECONDS = 1.0
_ORBAX = threading.Lock()

_stretch_folders = contextvars.ContextVar[Iterator[Path] | None]("stretch_folders", default=None)


@contextlib.contextmanager
def checkpointing(folder: str | Path) -> Iterator[None]:
    """Checkpoint every `train` in the block to `folder`, and resume from what is there.

    The block must do the same work each time. Its checkpoints are deleted once it completes.
    """
    folder = Path(folder).resolve()
    if any("\\" in name for name in folder.parts[1:]):  # Orbax would write to another folder.
        raise ValueError(f"the checkpoint folder {folder} must have no backslash in its name")
    folder.mkdir(parents=True, exist_ok=True)
    token = _stretch_folders.set(_stretches(folder))
    try:
        yield
    finally:
        _stretch_folders.reset(token)
    _delete(folder.glob("stretch_*"))
    with contextlib.suppress(OSError):  # It stays if it holds anything else.
        folder.rmdir()


def side_branch(name: str) -> contextvars.Context:
    """A context in which another thread can `train`, with checkpoints of its own."""
    context = contextvars.copy_context()
    if folders := _stretch_folders.get():
        digest = hashlib.sha256(name.encode()).hexdigest()[:16]
        context.run(_stretch_folders.set, _stretches(next(folders) / digest))
    return context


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
        if _as_the_first_process_says(time.monotonic() - saved_at >= due):
            _save(folder / str(done), to_host(state), joined(chunks))
            saved_at = time.monotonic()
        yield state, scalars


def _stretches(folder: Path) -> Iterator[Path]:
    return (folder / f"stretch_{count}" for count in itertools.count())


def _as_the_first_process_says(answer: bool) -> bool:
    """Processes save together, so they cannot each go by their own clock."""
    return bool(multihost_utils.broadcast_one_to_all(answer))


def _delete(folders: Iterable[Path]) -> None:
    for folder in folders if jax.process_index() == 0 else ():
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def _checkpointer() -> Iterator[Any]:
    """Orbax, for one thread at a time: two imports of it collide, and so do two saves."""
    with _ORBAX:
        from orbax.checkpoint import Checkpointer, PyTreeCheckpointHandler

        # With OCDBT, Orbax takes the path for a pattern, and loses what it saved in "run [1]".
        handler, log = PyTreeCheckpointHandler(use_ocdbt=False), logging.getLogger("absl")
        log.addFilter(_is_news)
        try:
            with Checkpointer(handler) as checkpointer:
                yield checkpointer
        finally:
            log.removeFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    return "Skipping merge of OCDBT" not in str(record.msg)


def _save(path: Path, state: TrainState, scalars: History) -> None:
    earlier = list(path.parent.glob("*"))
    leaves = {str(at): np.asarray(x) for at, x in enumerate(jax.tree.leaves(state)) if x.size}
    with _checkpointer() as checkpointer:
        checkpointer.save(path, {"leaves": leaves, "scalars": scalars})
    _delete(earlier)


def _restore(path: Path, like: TrainState) -> tuple[TrainState, History]:
    with _checkpointer() as checkpointer:
        saved = checkpointer.restore(path)
    leaves, structure = jax.tree.flatten(like)
    restored = [saved["leaves"].get(str(at), leaf) for at, leaf in enumerate(leaves)]
    return jax.tree.unflatten(structure, restored), saved["scalars"]

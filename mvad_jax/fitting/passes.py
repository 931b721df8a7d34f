"""Passes over every row of an input too large to hold: to train, and to score."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.data.encoders.encoder import Encoder, Features
from mvad_jax.data.streams.arrays import ArrayStream
from mvad_jax.data.streams.shuffling import shuffled_buffers
from mvad_jax.data.streams.stream import Stream, prefetched
from mvad_jax.fitting.fitted import Fitted, Sample
from mvad_jax.fitting.scorer import Context, to_cells
from mvad_jax.fitting.task import Encoded, Whole, take_rows
from mvad_jax.training import BatchSource, DivergenceError, Schedule, ShuffledRows, StreamedBatches

CUT_ROWS = 250_000
_DISK_FOLDER = "/var/tmp"  # /tmp is often memory.


def encoded_blocks(encoder: Encoder, stream: Stream) -> Iterator[tuple[slice, Any, Features]]:
    """Each block's place, its typed rows and their features, made one block ahead."""

    def encoded(where: slice, block: Any) -> tuple[slice, Any, Features]:
        source = encoder.read(block)
        return where, source, encoder.encode(source)

    return stream.map(encoded)


def stream_scores(
    fitted: Fitted, stream: Stream, context: Context, devices: Sequence[Any]
) -> np.ndarray:
    """Every row's score, in order."""
    scores = np.empty(len(stream))
    for where, _, features in encoded_blocks(fitted.encoder, stream):
        scores[where] = fitted.scorer.scores(features, take_rows(context, where), devices)
    return scores


def with_whole_scored(fitted: Fitted, whole: Whole, devices: Sequence[Any]) -> Fitted:
    """A fit on a sample, with the scores that set its cut and, unless unwanted, every row's."""
    stream, context = whole.stream, whole.context
    size = min(max(CUT_ROWS, stream.sample_rows), len(stream))
    rows = np.sort(np.random.default_rng(1).choice(len(stream), size, replace=False))
    if stream.scored:
        all_scores = stream_scores(fitted, stream, context, devices)
        typical = all_scores[rows]
    else:
        all_scores, some = None, take_rows(context, rows)
        typical = stream_scores(fitted, stream.only(rows), some, devices)
    if not np.isfinite(typical if all_scores is None else all_scores).all():
        raise DivergenceError("some scores are not finite")
    sample = Sample(len(stream), whole.sampled, typical)
    return dataclasses.replace(fitted, sample=sample, all_scores=all_scores)


@dataclasses.dataclass(frozen=True)
class Passes:
    """The rows to train on, of which a detector's `cells` are a sample."""

    stream: Stream
    known: Context
    encoded: Encoded
    held_out: np.ndarray

    def __len__(self) -> int:
        return len(self.stream) - len(self.held_out)

    def batches(
        self, rng: np.random.Generator, size: int, convert: Callable[..., PyTree]
    ) -> Iterator[PyTree]:
        """Full batches without end. Every row comes once in each pass."""
        left: PyTree = None
        for buffer in prefetched(self._buffers(rng, self._reader(), convert)):
            if left is not None:
                buffer = jax.tree.map(lambda *parts: np.concatenate(parts), left, buffer)
            leaves, structure = jax.tree.flatten(buffer)
            full = len(leaves[0]) // size * size
            for start in range(0, full, size):
                yield jax.tree.unflatten(structure, [leaf[start : start + size] for leaf in leaves])
            left = take_rows(buffer, slice(full, None))

    def _buffers(
        self,
        rng: np.random.Generator,
        read: Callable[[np.ndarray], Features],
        convert: Callable[..., PyTree],
    ) -> Iterator[PyTree]:
        for rows in shuffled_buffers(rng, len(self.stream), self.stream.block_rows):
            if len(rows := rows[~np.isin(rows, self.held_out)]):
                order = rng.permutation(len(rows))
                cells = to_cells(take_rows(read(rows), order))
                yield convert(cells, **take_rows(self.known, rows[order]))

    def _reader(self) -> Callable[[np.ndarray], Features]:
        encoder = self.encoded.encoder
        if self.stream.seeks:
            return lambda rows: encoder.encode(encoder.read(self.stream.read(rows)))
        with self.encoded.spilling:  # The members of a sweep share one copy.
            if self.encoded.spilled is None:
                self.encoded.spilled = _spilled(self.encoded, self.stream)
        return lambda rows: jax.tree.map(lambda own: own.read(rows), self.encoded.spilled)


class Feed(NamedTuple):
    """What a run trains on, and for how long."""

    batches: BatchSource
    schedule: Schedule
    rows: int


def feed(
    detector: Any,
    rng: np.random.Generator,
    held: PyTree,
    steps: int,
    passes: Passes | None,
    convert: Callable[..., PyTree] = lambda cells: cells,
) -> Feed:
    """The detector's `epochs`, or else about `steps` steps, on the `held` rows or on all.

    `convert` gives other `Cells`, with what is known of them as keywords, the form of `held`.
    """
    rows, size, epochs = len(jax.tree.leaves(held)[0]), detector.batch_size, detector.epochs
    if passes is None or (epochs is None and (steps * size <= rows or not passes.stream.seeks)):
        return Feed(ShuffledRows(rng, held, size), Schedule.plan(rows, size, epochs, steps), rows)
    batches = StreamedBatches(passes.batches(rng.spawn(1)[0], size, convert))
    return Feed(batches, Schedule.plan(len(passes), size, epochs, steps), len(passes))


def _spilled(encoded: Encoded, stream: Stream) -> PyTree:
    """The features in nameless files, since the input itself cannot be read out of order."""
    usable = "TMPDIR" not in os.environ and os.access(_DISK_FOLDER, os.W_OK)
    folder = Path(_DISK_FOLDER if usable else tempfile.gettempdir())
    examples, structure = jax.tree.flatten(encoded.features)
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in examples]
        for _, _, features in encoded_blocks(encoded.encoder, stream):
            try:
                for file, leaf in zip(files, jax.tree.leaves(features), strict=True):
                    file.write(np.ascontiguousarray(leaf).data)
                    file.flush()
            except OSError as error:
                needed = len(stream) * sum(leaf[0].nbytes for leaf in examples)
                why = f"{error.strerror}. Epochs over this input take {needed / 1e9:.2g} GB there"
                raise OSError(error.errno, f"{why}; set TMPDIR", str(folder)) from None
        arrays = [
            np.memmap(file, leaf.dtype, "r", shape=(len(stream), *leaf.shape[1:]))
            for file, leaf in zip(files, examples, strict=True)
        ]
    return jax.tree.unflatten(structure, [ArrayStream(a).within(stream.memory) for a in arrays])

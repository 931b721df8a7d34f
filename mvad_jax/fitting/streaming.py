"""Epochs over every row of an input too large to hold."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.data.encoders.encoder import Features
from mvad_jax.data.rows import StreamedRows
from mvad_jax.data.streams.arrays import ArrayStream
from mvad_jax.data.streams.shuffling import shuffled_buffers
from mvad_jax.data.streams.stream import Stream, prefetched
from mvad_jax.fitting.sampling import Annotations
from mvad_jax.fitting.scorer import to_cells
from mvad_jax.fitting.training_set import Encoded
from mvad_jax.methods.template import TrainingData
from mvad_jax.numerics.blocks import join_rows, take_rows

_DISK_FOLDER = "/var/tmp"  # /tmp is often memory.


@dataclasses.dataclass(frozen=True)
class StreamedEpochs:
    """The rows to train on, of which the cells in memory are a sample."""

    stream: Stream
    known: Annotations
    encoded: Encoded
    held_out: np.ndarray

    @property
    def seeks(self) -> bool:
        return self.stream.seeks

    def __len__(self) -> int:
        return len(self.stream) - len(self.held_out)

    def batches(
        self, rng: np.random.Generator, size: int, convert: Callable[..., PyTree]
    ) -> Iterator[PyTree]:
        """Full batches without end. Every row comes once in each pass."""
        left: PyTree = None
        for buffer in prefetched(self._buffers(rng, self._reader(), convert)):
            if left is not None:
                buffer = join_rows([left, buffer])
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
                yield convert(TrainingData(cells, *take_rows(self.known, rows[order])))

    def _reader(self) -> Callable[[np.ndarray], Features]:
        encoder = self.encoded.encoder
        if self.stream.seeks:
            return lambda rows: encoder.encode(encoder.read(self.stream.read(rows)))
        with self.encoded.spilling:  # The members of a sweep share one copy.
            if self.encoded.spilled is None:
                self.encoded.spilled = _spilled(self.encoded, self.stream)
        return lambda rows: jax.tree.map(lambda own: own.read(rows), self.encoded.spilled)


def _spilled(encoded: Encoded, stream: Stream) -> PyTree:
    """The features in nameless files, since the input itself cannot be read out of order."""
    usable = "TMPDIR" not in os.environ and os.access(_DISK_FOLDER, os.W_OK)
    folder = Path(_DISK_FOLDER if usable else tempfile.gettempdir())
    encoder, (examples, structure) = encoded.encoder, jax.tree.flatten(encoded.features)
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in examples]
        for features in StreamedRows(stream, encoder.read).map(
            lambda _, rows: encoder.encode(rows)
        ):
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

"""Endless shuffled passes over more rows than memory holds."""

from collections.abc import Iterator

import numpy as np

_RUNS_IN_BUFFER = 512


def shuffled_buffers(rng: np.random.Generator, rows: int, size: int) -> Iterator[np.ndarray]:
    """Rising positions, about `size` at a time, that cover every row once in each pass.

    Each lot is many short runs from all over the input: cheap to read, and mixed even if the rows
    are sorted.
    """
    run = max(size // _RUNS_IN_BUFFER, 1)
    while True:
        starts = rng.permutation(np.arange(0, rows, run))
        for lot in np.array_split(starts, -(-rows // size)):
            positions = (np.sort(lot)[:, None] + np.arange(run)).ravel()
            yield positions[positions < rows]

"""Runs of consecutive flagged rows, each as one event."""

from typing import NamedTuple, Self

import numpy as np


class Events(NamedTuple):
    """One entry for each, in the rows' order. `peak` is its highest row, which has that `score`."""

    first: np.ndarray
    last: np.ndarray
    rows: np.ndarray
    peak: np.ndarray
    score: np.ndarray

    @classmethod
    def among(cls, scores: np.ndarray, threshold: float) -> Self:
        """
        >>> Events.among(np.array([5, 0, 3, 7, 4, 0]), 1).peak
        array([0, 3])
        """
        flagged = np.flatnonzero(scores > threshold)
        begins = np.diff(flagged, prepend=-2) > 1
        starts = np.flatnonzero(begins)
        first, rows = flagged[starts], np.diff(starts, append=len(flagged))
        peak = flagged[np.lexsort((-scores[flagged], np.cumsum(begins)))[starts]]
        return cls(first, first + rows - 1, rows, peak, scores[peak])

    def highest(self, count: int) -> Self:
        """Those with the highest peaks, highest first."""
        order = np.argsort(-self.score, kind="stable")[:count]
        return self._make(own[order] for own in self)

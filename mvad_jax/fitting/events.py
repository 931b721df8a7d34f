"""Runs of consecutive flagged rows, each as one event."""

from typing import NamedTuple, Self

import numpy as np

PAUSE = 5
"""A score near the threshold flickers, so an event goes on over so many unflagged rows."""


class Events(NamedTuple):
    """One entry for each. It has so many flagged `rows`, of which `peak` has the top `score`."""

    first: np.ndarray
    last: np.ndarray
    rows: np.ndarray
    peak: np.ndarray
    score: np.ndarray

    @classmethod
    def among(cls, scores: np.ndarray, threshold: float, pause: int = PAUSE) -> Self:
        """
        >>> Events.among(np.array([5, 0, 3, 7, 4, 0]), 1, pause=0).peak
        array([0, 3])
        """
        flagged = np.flatnonzero(scores > threshold)
        begins = np.diff(flagged, prepend=-2 - pause) > 1 + pause
        starts = np.flatnonzero(begins)
        rows = np.diff(starts, append=len(flagged))
        peak = flagged[np.lexsort((-scores[flagged], np.cumsum(begins)))[starts]]
        return cls(flagged[starts], flagged[starts + rows - 1], rows, peak, scores[peak])

    def highest(self, count: int) -> Self:
        """Those with the highest peaks, highest first."""
        order = np.argsort(-self.score, kind="stable")[:count]
        return type(self)(*(own[order] for own in self))

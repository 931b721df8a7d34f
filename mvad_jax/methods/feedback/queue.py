"""The rows to review next, by upper confidence bounds in a batch (Desautels et al. 2014).

Each pick lowers the uncertainty of the rows like it, so the next one tends to lie elsewhere.
"""

from typing import NamedTuple

import numpy as np

from mvad_jax.methods.feedback.fit import SHARED_VARIANCE, prior_log_odds
from mvad_jax.methods.feedback.model import Adjustment, Points, VerdictKernel
from mvad_jax.methods.feedback.space import Places, RowSpace
from mvad_jax.numerics.blocks import take_rows

_OPTIMISM = 0.65
_PICK_NOISE = 2.0
_SAME_CAUSE = 0.8
_CAUSE_SHARE, _CONFIRMED_CAUSE_SHARE = 0.25, 0.9
_MOST_CONDITIONED = 200
_MOST_CANDIDATES, _POOL, _OF_EACH_CAUSE = 50_000, 2000, 10


class Prospects(NamedTuple):
    """For each row, what is known before any is picked."""

    log_odds: np.ndarray
    copy_of: np.ndarray
    """The entry of the verdicts whose row this is, or -1."""
    offset: np.ndarray
    """How far it lies from that row."""

    @classmethod
    def of(cls, places: Places, adjustment: Adjustment) -> "Prospects":
        prior = cls.unaided(places.height).log_odds
        points = Points.of(adjustment.space, places)
        distances = points.distances(adjustment.points)
        nearest, same = adjustment.matches(places, distances)
        offset = abs(places.position - adjustment.verdicts.places.position[nearest]).max(1)
        return cls(
            prior + adjustment.log_odds(points, distances), np.where(same, nearest, -1), offset
        )

    @classmethod
    def unaided(cls, height: np.ndarray) -> "Prospects":
        # The prior levels off, and the trace of height keeps the highest rows first.
        log_odds = prior_log_odds(height) + 1e-3 * height
        return cls(log_odds, np.full(len(height), -1), np.zeros(len(height)))

    def unreviewed(self, unmet: np.ndarray) -> np.ndarray:
        """The rows that have had no verdict. Of a reviewed row's copies, the first have had one.

        `unmet` counts each entry's reviews that no row has yet answered for, and is counted down.
        """
        rows = np.flatnonzero(self.copy_of >= 0)
        rows = rows[np.lexsort((self.offset[rows], self.copy_of[rows]))]
        entries = self.copy_of[rows]
        reviewed = np.arange(len(rows)) - np.searchsorted(entries, entries) < unmet[entries]
        np.subtract.at(unmet, entries[reviewed], 1)
        return np.delete(np.arange(len(self.copy_of)), rows[reviewed])


def likeliest(log_odds: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """Enough of these rows to pick `count` from: the likeliest first, and then the earliest."""
    return among[np.argsort(-log_odds[among], kind="stable")[: max(count, _MOST_CANDIDATES)]]


def pick(
    space: RowSpace, places: Places, log_odds: np.ndarray, adjustment: Adjustment | None, count: int
) -> np.ndarray:
    """The positions of at most `count` of the `likeliest` rows, the most worth a look first."""
    pool = _varied(places, count)
    places, log_odds, count = take_rows(places, pool), log_odds[pool], min(count, len(pool))
    kernel, points = adjustment.kernel if adjustment else VerdictKernel(), Points.of(space, places)
    explained = np.zeros((0, len(log_odds)), np.float32)
    room = np.full(len(log_odds), max(_CAUSE_SHARE * count, 1))
    if adjustment is not None:
        known = adjustment.points
        covariance = kernel(known, known) + SHARED_VARIANCE + np.diag(adjustment.noise)
        shared = kernel(known, points) + SHARED_VARIANCE
        explained = np.linalg.inv(np.linalg.cholesky(covariance)) @ shared
        confirmed = known.cause[adjustment.verdicts.confirmed]
        room[(points.cause @ confirmed.T > _SAME_CAUSE).any(1)] = _CONFIRMED_CAUSE_SHARE * count
    variance = kernel.variance(points) + SHARED_VARIANCE - (explained**2).sum(0)

    picks: list[int] = []
    for _ in range(count):
        bound = log_odds + _OPTIMISM * np.sqrt(variance.clip(0)) - 100 * (room <= 0)
        bound[picks] = -np.inf
        picks.append(at := int(bound.argmax()))
        room -= points.cause @ points.cause[at] > _SAME_CAUSE
        if len(picks) <= _MOST_CONDITIONED:
            shared = kernel(take_rows(points, np.array([at])), points)[0] + SHARED_VARIANCE
            learnt = shared - explained[:, at] @ explained
            learnt /= np.sqrt(max(variance[at], 0) + _PICK_NOISE)
            explained, variance = np.vstack([explained, learnt]), variance - learnt**2
    return pool[picks]


def _varied(places: Places, count: int) -> np.ndarray:
    """The first rows, and the first few of each leading cause, which a large one would bury."""
    leading = abs(places.cause).argmax(1)
    order = np.argsort(leading, kind="stable")
    turn = np.arange(len(order)) - np.searchsorted(leading[order], leading[order])
    return np.union1d(np.arange(len(order))[: max(count, _POOL)], order[turn < _OF_EACH_CAUSE])

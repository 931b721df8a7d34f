"""From verdicts to an `Adjustment`, by Laplace's approximation."""

import dataclasses

import numpy as np

from mvad_jax.methods.feedback.model import Adjustment, Points, Response, VerdictKernel, Verdicts
from mvad_jax.methods.feedback.space import Places, RowSpace
from mvad_jax.numerics.blocks import join_rows, take_rows

MOST_VERDICTS = 2000
SHARED_VARIANCE = 1.0
"""Of a term that all rows share. It learns how common anomalies are, and moves no score."""

_TRUST_VARIANCE = 0.3
_NEWTON_STEPS = 12
_LEAST_CURVATURE = 0.03
_MOST_COPIES = 5
_MARGIN = 0.1
_ORDINARY_HEIGHT = 1.0


def prior_log_odds(height: np.ndarray) -> np.ndarray:
    """An eighth of typical rows may be anomalies, and most of those that stand far out."""
    return -2 + 0.5 * height.clip(max=5) + 1.2 * _sigmoid(4 * (height - 2.7))


def gathered(places: Places, anomalous: np.ndarray, earlier: Adjustment | None) -> Verdicts:
    """One round's verdicts after the earlier ones, which they replace where the row is the same."""
    keys = np.column_stack([places.position, places.height.round(2)]) + np.float32(0)
    _, first, entry = np.unique(keys.view(f"V{keys[0].nbytes}"), True, True)
    reviews = np.bincount(entry.ravel())
    anomalies = np.bincount(entry.ravel(), anomalous).astype(int)
    rounds = np.full(len(first), earlier.verdicts.rounds.max() + 1 if earlier else 0)
    new = Verdicts(take_rows(places, first), anomalies, reviews - anomalies, reviews, rounds)
    new = take_rows(new, np.argsort(new.places.height, kind="stable"))
    if earlier is None:
        return new
    distances = Points.of(earlier.space, new.places).distances(earlier.points)
    nearest, same = earlier.matches(new.places, distances)
    new.reviews[same] += earlier.verdicts.reviews[nearest[same]]
    repeated = same & (new.confirmed == earlier.verdicts.confirmed[nearest])
    new.rounds[repeated] = earlier.verdicts.rounds[nearest[repeated]]
    kept = np.delete(np.arange(len(earlier.weights)), nearest[same])
    return join_rows([take_rows(earlier.verdicts, kept), new])


def latest(verdicts: Verdicts) -> Verdicts:
    """At most `MOST_VERDICTS`: the last of each kind, with equal room for both."""
    confirmed = verdicts.confirmed[::-1]
    age = np.where(confirmed, np.cumsum(confirmed), np.cumsum(~confirmed))[::-1]
    return take_rows(verdicts, np.sort(np.argsort(age, kind="stable")[:MOST_VERDICTS]))


def fit(space: RowSpace, verdicts: Verdicts) -> Adjustment:
    """It holds no reviewed row to either side of a threshold yet."""
    kernel, points = VerdictKernel(), Points.of(space, verdicts.places)
    copies = verdicts.anomalies + verdicts.normals
    share, copies = verdicts.anomalies / copies, copies.clip(max=_MOST_COPIES)
    prior = log_odds = prior_log_odds(points.height.astype(float))
    # That the high scores are right, or wrong, as a whole is no reason to move any of them either.
    high = (prior + 1).clip(0)
    covariance = kernel(points, points) + SHARED_VARIANCE + _TRUST_VARIANCE * np.outer(high, high)
    for _ in range(_NEWTON_STEPS):
        chance = _sigmoid(log_odds)
        noise = 1 / (copies * np.maximum(chance * (1 - chance), _LEAST_CURVATURE))
        targets = log_odds - prior + copies * (share - chance) * noise
        weights = np.linalg.solve(covariance + np.diag(noise), targets)
        log_odds = prior + covariance @ weights
    weights, noise = weights.astype(np.float32), noise.astype(np.float32)
    return Adjustment(space, verdicts, weights, noise, kernel, Response(), -np.inf, np.inf)


def held_to(adjustment: Adjustment, threshold: float) -> Adjustment:
    """The same, with every confirmed row above the threshold and every rejected one well below."""
    cut = float(adjustment.space.height(np.array(threshold)))
    return dataclasses.replace(
        adjustment,
        lowest_confirmed=cut + _MARGIN if np.isfinite(cut) else -np.inf,
        highest_rejected=min(cut - _MARGIN, _ORDINARY_HEIGHT),
    )


def _sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(log_odds / 2)) / 2

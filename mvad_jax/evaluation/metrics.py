"""How well scores and flags match the truth, each figure with a 95% interval."""

from typing import NamedTuple, Self

import numpy as np

METRICS = ("auroc", "average_precision", "precision_at_k", "precision", "recall")

_DRAWS = 1000
_MOST_DRAWN_STEPS = 1000
_CURVE_POINTS = 200
_Z = 1.959964


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Steps(NamedTuple):
    """From the highest score down, how many anomalies and normal rows tie at each step.

    Any leading axes hold several rankings.
    """

    anomalies: np.ndarray
    normals: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, truth: np.ndarray) -> Self:
        """Normal rows with no anomaly between them share a step, which changes no figure."""
        levels = np.unique(scores[truth])
        below = np.searchsorted(levels, scores)
        step = 2 * below + (levels[below.clip(max=len(levels) - 1)] == scores)
        counts = [np.bincount(step[own], minlength=2 * len(levels) + 1) for own in (truth, ~truth)]
        filled = np.flatnonzero(counts[0] + counts[1])[::-1]
        return cls(counts[0][filled], counts[1][filled])

    def auroc(self) -> np.ndarray:
        """The chance that an anomaly outscores a normal row. A tie counts half."""
        found = self.anomalies.cumsum(-1)
        wins = (self.normals * (found - self.anomalies / 2)).sum(-1)
        return wins / found[..., -1] / self.normals.sum(-1)

    def average_precision(self) -> np.ndarray:
        found, seen = self.anomalies.cumsum(-1), (self.anomalies + self.normals).cumsum(-1)
        return (self.anomalies * found / seen.clip(1)).sum(-1) / found[..., -1]

    def found_among(self, k: int) -> float:
        """The anomalies among the `k` highest rows, on average over the orders of any ties."""
        seen, found = (np.append(0, x.cumsum()) for x in (np.add(*self), self.anomalies))
        return float(np.interp(k, seen, found))

    def coarse(self, most: int) -> Self:
        """With neighbouring steps joined, so that about `most` remain."""
        starts = np.arange(0, len(self.anomalies), len(self.anomalies) // most + 1)
        return type(self)(*(np.add.reduceat(counts, starts) for counts in self))

    def resampled(self, rng: np.random.Generator) -> Self:
        """Bootstrap draws, which keep the number of each kind of row."""
        return type(self)(*(rng.multinomial(n.sum(), n / n.sum(), _DRAWS) for n in self))

    def curves(self) -> dict[str, list[float]]:
        """Points of the ROC curve and of the precision-recall curve."""
        found, false = (counts.cumsum() for counts in self.coarse(_CURVE_POINTS))
        return {
            "false_alarm_rate": (false / false[-1]).tolist(),
            "recall": (found / found[-1]).tolist(),
            "precision": (found / (found + false)).tolist(),
        }


def measured(steps: Steps, flags: np.ndarray, truth: np.ndarray, k: int) -> dict[str, Estimate]:
    """Each of `METRICS`. The ranking's intervals are bootstrapped, and the others are Wilson's."""
    coarse, hits = steps.coarse(_MOST_DRAWN_STEPS), int(np.sum(flags & truth))
    draws = coarse.resampled(np.random.default_rng(0))
    # No draw errs where the sample did not, yet so many other anomalies might rank as by chance.
    doubt, estimates = 1 - wilson(truth.sum(), truth.sum()).low, []
    for figure, surest in ((Steps.auroc, 1 - doubt / 2), (Steps.average_precision, 1 - doubt)):
        value = float(figure(steps))
        low, high = (value + np.quantile(figure(draws) - figure(coarse), (0.025, 0.975))).clip(0, 1)
        estimates.append(Estimate(value, float(min(low, value, surest)), max(float(high), value)))
    counts = (steps.found_among(k), k), (hits, int(flags.sum())), (hits, int(truth.sum()))
    return dict(zip(METRICS, [*estimates, *(wilson(*own) for own in counts)], strict=True))


def wilson(hits: float, trials: int) -> Estimate:
    """A share with Wilson's score interval, or NaN if there are no trials.

    >>> [round(x, 3) for x in wilson(8, 10)]
    [0.8, 0.49, 0.943]
    """
    if not trials:
        return Estimate(np.nan, np.nan, np.nan)
    share, total = hits / trials, trials + _Z**2
    centre, reach = (hits + _Z**2 / 2) / total, _Z * (hits * (1 - share) + _Z**2 / 4) ** 0.5 / total
    return Estimate(share, min(max(centre - reach, 0), share), max(min(centre + reach, 1), share))

"""The ensemble's cut. Noise always has a top tenth, so first ask if anything stands apart."""

import math

import numpy as np
from scipy.special import betaincinv, ndtri

from mvad_jax.methods.refinement.cuts import otsu

_LEVEL = 0.01
_LEAST_EXCESS = 0.012
_LEAST_VARIANCE = 0.005  # A thinner direction holds little but the ranks' own rounding.
_MOST_COLUMNS = 300
_HIGHEST_ORDINARY = 6.0
_SUMMARY_SCORES = 2048


def has_outlying_rows(rng: np.random.Generator, values: np.ndarray) -> bool:
    """Whether more rows lie far out than the columns' own laws and correlations explain.

    In normal scores, noise of any shape is Gaussian, and the law of its distances is known.
    """
    rows = len(values)
    varying = rng.permutation(np.flatnonzero(np.ptp(values, axis=0)))
    chosen = varying[: min(_MOST_COLUMNS, rows // 2)]
    if len(chosen) < 2:
        return False
    ladder, scores = ndtri((np.arange(rows) + 0.5) / rows), np.empty((len(chosen), rows))
    for score, column in zip(scores, values.T[chosen], strict=True):
        shuffled = rng.permutation(rows)  # Ties take their ranks at random.
        score[shuffled[np.argsort(column[shuffled], kind="stable")]] = ladder
    variances, directions = np.linalg.eigh(scores @ scores.T)
    real = variances > _LEAST_VARIANCE * rows
    leverage = np.square(scores.T @ (directions[:, real] / np.sqrt(variances[real]))).sum(1)
    bound = betaincinv(real.sum() / 2, (rows - real.sum() - 1) / 2, 1 - _LEVEL) * (rows - 1) / rows
    chance = 3 * math.sqrt(_LEVEL * (1 - _LEVEL) / rows)
    return bool(np.mean(leverage > bound) > _LEVEL + max(chance, _LEAST_EXCESS))


def ensemble_cut(scores: np.ndarray, outlying_rows: bool, rows: int | None = None) -> float:
    """Just above the highest score that noise would reach; lower, by Otsu, if rows stand apart.

    The scores may be a sample of so many `rows`.
    """
    lone = math.sqrt(2 * math.log(rows or len(scores))) + 0.3
    if not outlying_rows:
        return lone
    summary = np.quantile(scores, (np.arange(_SUMMARY_SCORES) + 0.5) / _SUMMARY_SCORES)
    squares = np.square(summary.clip(0, _HIGHEST_ORDINARY), dtype=np.float32)
    rest = np.count_nonzero(squares <= float(otsu(squares, np.ones(_SUMMARY_SCORES, bool))))
    between = np.sqrt(squares[rest - 1 : rest + 1]).mean()
    return min(lone, max(float(between) + 1e-3, 1.0))

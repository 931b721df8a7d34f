"""What the ensemble's scores of the training rows say of kinds of row, and of groups apart."""

import numpy as np

from mvad_jax.numerics.ordered import cells_where

_FEWEST_ROWS = 5
_COMMON_SHARE = 0.005
_MOSTLY = 0.8
_USUAL_QUANTILE = 0.97

_ALONE, _LOWEST = 4.0, 2.4
_STEP, _REACH = 0.05, 0.25
_DEPTH = 0.5
_LARGEST_GROUP = 0.3
_LONG_TABLE = 5000

_HIGH_QUANTILE = 0.85
_SIDE_WEIGHTS = 0.22, 0.15
_MOST_WHITENED = 256


def class_allowances(excess: np.ndarray, codes: np.ndarray, size: int) -> np.ndarray:
    """For each class of a column, the `excess` of score that is usual among its rows."""
    counts = np.bincount(codes, minlength=size)
    allowances = _allowances(excess[np.lexsort((excess, codes))], counts) * (counts >= _FEWEST_ROWS)
    allowances[size - 2] = 0  # The rare categories, which have nothing else in common.
    return allowances


def flag_allowances(excess: np.ndarray, measures: np.ndarray) -> np.ndarray:
    """The same for each measure that is mostly at its median, like a flag, when it is not."""
    raised = measures != 0
    counts = raised.sum(0)
    common = counts >= max(2, _COMMON_SHARE * len(excess))
    flags, order = common & (counts <= (1 - _MOSTLY) * len(excess)), np.argsort(excess)
    _, places = cells_where(raised[:, flags][order].T)
    return _allowances(excess[order[places]], counts * flags)


def _allowances(excess: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of groups of so many rows, which lie end to end and each in rising order.

    Rows that are odd for reasons of their own raise the high quantile, and not the median.
    """
    places = np.cumsum(counts) - counts + np.outer((0.5, _USUAL_QUANTILE), counts - 1)
    middle, high = np.interp(places, np.arange(len(excess) + 1), np.pad(excess, (0, 1)))
    return (counts > 0) * np.minimum(high, 2 * middle + 2).clip(0)


def anomalous_side(scores: np.ndarray, rank: np.ndarray, rarity: np.ndarray) -> np.ndarray:
    """Anomalies tend to lie on one side of the normal rows, and the highest scores show which."""
    high, side = scores > np.quantile(scores, _HIGH_QUANTILE), []
    for readings, ridge in ((rank, 0.1), (rarity, 30)):
        centred = readings - readings.mean(0)
        direction = centred.T @ high / len(high)
        if len(direction) <= _MOST_WHITENED:
            scatter = centred.T @ centred / len(high)
            direction = np.linalg.solve(scatter + ridge * np.eye(len(scatter)), direction)
        side.append(direction / (np.std(centred @ direction) + 1e-6))
    weights = np.concatenate([_SIDE_WEIGHTS[0] * side[0], _SIDE_WEIGHTS[1] * side[1]])
    return np.append(weights, -np.median(np.hstack([rank, rarity]) @ weights))


def parting_score(scores: np.ndarray, columns: int) -> float:
    """Where the scores thin out before crowding again, or else what sound rows seldom reach."""
    ordered = np.sort(scores)
    # Few rows reach less far by chance, and few columns further.
    alone = _ALONE + 0.3 * min(np.log(len(scores) / _LONG_TABLE), 0) + 2 / columns**2
    alone = max(alone, _LOWEST + _REACH)
    places = np.arange(_LOWEST, alone + 3, _STEP)
    near = np.searchsorted(ordered, places + _REACH) - np.searchsorted(ordered, places - _REACH)
    crowd = np.maximum.accumulate(near[::-1])[::-1]
    above = 1 - np.searchsorted(ordered, places) / len(ordered)
    valley = (near < _DEPTH * crowd) & (crowd - near > 3 * np.sqrt(crowd + near))
    found = np.flatnonzero(valley & (places < alone) & (above < _LARGEST_GROUP))
    if not found.size:
        return float(alone)
    return float(np.median(places[found[near[found] == near[found].min()]]))

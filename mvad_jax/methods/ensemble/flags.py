"""The automatic threshold of the ensemble on its own, as model files of format 1 hold it."""

import math
from typing import NamedTuple

import numpy as np

from mvad_jax.methods.refinement.cuts import otsu
from mvad_jax.storable import storable

_HIGHEST_ORDINARY = 6.0
_SUMMARY_SCORES = 2048


@storable
class EnsembleDetails(NamedTuple):
    """Whether any training rows stood apart."""

    outlying_rows: bool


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

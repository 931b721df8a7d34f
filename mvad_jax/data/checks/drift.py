"""The slow drift of a time series, which will go on after the training rows have ended."""

from typing import Any

import numpy as np

from mvad_jax.data.checks.survey import tables_of, with_numbers
from mvad_jax.data.checks.variation import PARTS
from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.table import Name

_DRIFTING_SHARE = 0.25
_CHANCE_SHARES = 4
_REACH = 4


def with_drift(
    rng: np.random.Generator, source: Any, lateness: np.ndarray, rows: np.ndarray
) -> tuple[Any, list[Name]]:
    """The source with some `rows` moved to where it might drift, and the columns that drift.

    A model that is trained on those takes a later level for normal. The columns move together,
    along the way that they came, so that what holds between them is kept.
    """
    parts = (lateness * PARTS).astype(int)
    mixes = _REACH * rng.standard_normal((len(rows), PARTS)) / np.sqrt(PARTS)
    drifting = []
    for view, table in tables_of(source).items():
        places, levels = _drifting(table, parts)
        if places.size:
            numbers = table.numbers.astype(float)
            numbers[np.ix_(rows, places)] += mixes @ levels
            source = with_numbers(source, view, numbers)
            drifting += [table.layout.numbers[place] for place in places]
    return source, drifting


@np.errstate(invalid="ignore", over="ignore", divide="ignore")
def _drifting(table: TypedTable, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns that owe much of their variance to their level in each part, and those levels."""
    known = np.isfinite(table.numbers)
    values = np.where(known, table.numbers, 0).astype(float)
    values = (values - values.sum(0) / known.sum(0)) * known
    members = (parts == np.arange(PARTS)[:, None]).astype(float)
    levels = members @ values / (members @ known).clip(1)
    shares = np.mean(levels**2, 0) * known.sum(0) / np.sum(values**2, 0)
    drifts = shares > np.maximum(_DRIFTING_SHARE, _CHANCE_SHARES * PARTS / known.sum(0))
    drifts &= np.array([name not in table.layout.fences for name in table.layout.numbers], bool)
    return np.flatnonzero(drifts), levels[:, drifts]

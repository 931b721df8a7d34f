"""Spreads that outliers hardly move. Of normal values, each is the standard deviation."""

from statistics import NormalDist
from typing import Any

_QUARTILE = NormalDist().inv_cdf(0.75)


def median_and_spread(values: Any) -> tuple[Any, Any]:
    """By the median distance from the median, which is zero if most values tie. NumPy or JAX."""
    xp = values.__array_namespace__()
    median = xp.median(values)
    return median, xp.median(xp.abs(values - median)) / _QUARTILE


def quartile_spread(lower: Any, upper: Any) -> Any:
    """By the distance between the quartiles."""
    return (upper - lower) / (2 * _QUARTILE)

"""Each number as the interval of its column's quantiles that it fills, on the logistic scale.

A value that many rows share fills a wide interval, so one likelihood suits ties, zeros and
measurements alike, and the column's own law is the standard logistic.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mvad_jax.numerics.knot_choice import Choice, commonest, fit_tables
from mvad_jax.numerics.knots import KNOTS, SPARE, at_places, knot_below
from mvad_jax.numerics.ordered import Ordered
from mvad_jax.storable import storable


@storable
class Quantiles(NamedTuple):
    """For each column, rising knots, and the ends of the interval that each fills."""

    knots: Float[Array, "d knots"]
    lows: Float[Array, "d knots"]
    highs: Float[Array, "d knots"]
    tolerance: Float[Array, " d"]

    @classmethod
    def fit(cls, values: np.ndarray, observed: np.ndarray) -> "Quantiles":
        return cls._make(fit_tables(_tables, values, observed))

    def intervals(self, values: Float[Array, "n d"]) -> tuple[Any, Any]:
        """Between two knots, an interval of no length. Works in NumPy if it is given NumPy."""
        xp, tolerance = values.__array_namespace__(), self.tolerance[None]
        below = knot_below(self.knots, values + tolerance)
        knot, following = at_places(self.knots, below), at_places(self.knots, below + 1)
        high, on_knot = (
            at_places(self.highs, below),
            (values <= knot + tolerance) | (following > SPARE / 2),
        )
        way = (values - knot) / xp.maximum(following - knot, 1e-12)
        between = high + way * (at_places(self.lows, below + 1) - high)
        return xp.where(on_knot, at_places(self.lows, below), between), xp.where(
            on_knot, high, between
        )

    def values(self, scores: Float[Array, "n d"]) -> Float[Array, "n d"]:
        """The values whose intervals hold these points."""
        passed = (self.lows[None] <= scores[..., None]) & (self.knots[None] < SPARE / 2)
        below = jnp.maximum(passed.sum(2) - 1, 0) + KNOTS * jnp.arange(scores.shape[1])[None]
        knot, following = at_places(self.knots, below), at_places(self.knots, below + 1)
        high = at_places(self.highs, below)
        way = (scores - high) / jnp.maximum(at_places(self.lows, below + 1) - high, 1e-6)
        return knot + jnp.where(following < SPARE / 2, way.clip(0, 1) * (following - knot), 0)


def _tables(ordered: Ordered) -> tuple[np.ndarray, ...]:
    runs = ordered.runs()
    rows = ordered.sizes[runs.columns]
    lows, highs = _edge(runs.starts, rows), _edge(runs.starts + runs.counts, rows)
    choice = Choice.of(ordered, runs, (lows + highs) / 2, commonest(runs, runs.counts > 2))
    last = _edge(ordered.sizes, ordered.sizes)
    return choice.knots, choice.table(lows, last), choice.table(highs, last), choice.tolerance


def _edge(below: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The logit of the quantile that has so many of the rows below it."""
    return np.log((below + 0.5) / (rows - below + 0.5))

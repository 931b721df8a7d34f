"""What verdicts add to a score. Works in NumPy, which compiles nothing, and in JAX for export.

The log odds that a row is a true anomaly are a prior that rises with its score, plus a Gaussian
process over its place. The posterior mean of that process moves the score.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from mvad_jax.methods.feedback.space import Places, RowSpace
from mvad_jax.storable import storable

_SAME_POSITION, _SAME_HEIGHT = 2e-3, 1e-2


class Points(NamedTuple):
    """Places in the form that the kernel multiplies."""

    whole: Float[Any, "n d"]
    waves: Float[Any, "n waves"]
    cause: Float[Any, "n sides"]
    height: Float[Any, " n"]

    @classmethod
    def of(cls, space: RowSpace, places: Places) -> "Points":
        position, cause, height = places
        sides = cause.__array_namespace__().concat([cause.clip(0), (-cause).clip(0)], axis=1)
        return cls(position * space.stretch, space.waves(position), sides, height)

    def distances(self, others: "Points") -> Float[Any, "n m"]:
        """Squared, between whole rows."""
        own, theirs = ((x * x).sum(1) for x in (self.whole, others.whole))
        return (own[:, None] + theirs[None] - 2 * self.whole @ others.whole.T).clip(0)


@storable
class VerdictKernel(NamedTuple):
    """The prior variance, in log odds, of each way in which two rows can share a verdict."""

    whole: float = 2.9
    """They are alike in every column, at any of three widths."""
    width: float = 1.6
    columns: float = 4.0
    """They are alike in some column."""
    cause: float = 6.2
    """They stand out for one reason, and about as far."""
    cause_reach: float = 1.5

    def __call__(self, rows: Points, others: Points) -> Float[Any, "n m"]:
        local = self.local(rows, others, rows.distances(others))
        return local + self.columns * rows.waves @ others.waves.T

    def local(self, rows: Points, others: Points, distances: Any) -> Float[Any, "n m"]:
        """The parts that are not linear in the waves."""
        xp = distances.__array_namespace__()
        # The floors keep clear of denormal numbers, which are slow.
        near = sum(xp.exp((distances * (-k / self.width)).clip(-30)) for k in (1, 4, 16))
        same_cause = rows.cause @ others.cause.T
        return self.whole / 3 * near + same_cause * self.as_far(rows, others)

    def as_far(self, rows: Points, others: Points) -> Float[Any, "n m"]:
        apart = (rows.height[:, None] - others.height[None]) / self.cause_reach
        return self.cause * apart.__array_namespace__().exp((-apart * apart).clip(-30))

    def variance(self, rows: Points) -> Float[Any, " n"]:
        waves, cause = ((x * x).sum(1) for x in (rows.waves, rows.cause))
        return self.whole + self.columns * waves + self.cause * cause


@storable
class Response(NamedTuple):
    """From a change in the log odds to a change in height."""

    up: float = 1.0
    down: float = 1.5
    doubt_up: float = 2.0
    doubt_down: float = 1.5
    """Weaker evidence moves next to nothing, so that one cause's verdicts spare the others."""
    reach: float = 0.5
    """A row that stands about so much higher than every rejected one is not lowered."""


@storable
class Verdicts(NamedTuple):
    """The reviewed rows, from the earliest on. Copies of one row share an entry."""

    places: Places
    anomalies: Int[Any, " m"]
    normals: Int[Any, " m"]
    """How many copies had each verdict in the latest round that held the row."""
    reviews: Int[Any, " m"]
    """How many copies were reviewed in all rounds."""
    rounds: Int[Any, " m"]
    """The round since which the verdict has stood, from 0."""

    @property
    def confirmed(self) -> Bool[Any, " m"]:
        return self.anomalies >= self.normals


@storable
@dataclasses.dataclass(frozen=True)
class Adjustment:
    """The posterior after some verdicts."""

    space: RowSpace
    verdicts: Verdicts
    weights: Float[Any, " m"]
    noise: Float[Any, " m"]
    """The variance that Laplace's approximation gives each verdict."""
    kernel: VerdictKernel
    response: Response
    lowest_confirmed: float
    highest_rejected: float
    """The heights that hold a reviewed row itself on its verdict's side of the threshold."""

    def scores(self, places: Places, scores: Float[Any, " n"]) -> Float[Any, " n"]:
        """The method's `scores` of these rows, as the verdicts move them."""
        xp, points = scores.__array_namespace__(), Points.of(self.space, places)
        distances = points.distances(self.points)
        change = self._change(self.log_odds(points, distances), places.height)
        nearest, same = self.matches(places, distances)
        held = xp.where(
            xp.asarray(self.verdicts.confirmed)[nearest],
            xp.maximum(change, self.lowest_confirmed - places.height),
            xp.minimum(change, self.highest_rejected - places.height),
        )
        return self.space.moved(scores, xp.where(same, held, change).astype(scores.dtype))

    def log_odds(self, points: Points, distances: Any) -> Float[Any, " n"]:
        """What the verdicts add to each row's."""
        local = self.kernel.local(points, self.points, distances)
        return local @ self.weights + points.waves @ self._trend

    def matches(self, places: Places, distances: Any) -> tuple[Int[Any, " n"], Bool[Any, " n"]]:
        """The nearest reviewed row, and whether it is this very row but for rounding."""
        xp, known = distances.__array_namespace__(), self.verdicts.places
        nearest = (distances + (places.height[:, None] - known.height[None]) ** 2).argmin(1)
        apart = abs(places.position - xp.asarray(known.position)[nearest]).max(1)
        higher = abs(places.height - xp.asarray(known.height)[nearest])
        return nearest, (apart < _SAME_POSITION) & (higher < _SAME_HEIGHT)

    def contributions(self, places: Places) -> np.ndarray:
        """The part of the log odds that is owed to each coordinate, and then to each evidence."""
        points, (rows, width) = Points.of(self.space, places), places.position.shape
        pull = (self.kernel.as_far(points, self.points) * self.weights) @ self.points.cause
        owed = np.add(*np.split(points.cause * pull, 2, axis=1))
        owed[:, :width] += (points.waves * self._trend).reshape(rows, -1, width).sum(1)
        return owed

    @functools.cached_property
    def points(self) -> Points:
        return Points.of(self.space, self.verdicts.places)

    @functools.cached_property
    def _trend(self) -> Float[Any, " waves"]:
        return self.kernel.columns * self.weights @ self.points.waves

    def _change(self, log_odds: Any, height: Any) -> Any:
        xp, response = height.__array_namespace__(), self.response
        rejected = self.verdicts.places.height[self.verdicts.normals > 0]
        beyond = ((height - float(rejected.max(initial=0))) / response.reach - 1).clip(0)
        gain = xp.where(log_odds > 0, response.up, response.down * xp.exp(-beyond * beyond))
        doubt = xp.where(log_odds > 0, response.doubt_up, response.doubt_down)
        return gain * log_odds * -xp.expm1(-((log_odds / doubt) ** 2))

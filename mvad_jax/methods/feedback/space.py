"""Where a row lies among the training rows, and why it stands out. Works in NumPy and in JAX."""

import dataclasses
import statistics
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from mvad_jax.methods.feedback.descriptor import Descriptor
from mvad_jax.storable import storable

_DEVIATIONS = np.linspace(-3.2, 3.2, 33)
_KNOT_LEVELS = np.array([*map(statistics.NormalDist().cdf, _DEVIATIONS)])
_MARK_SPREAD = 0.6
_LEAST_SPREAD = 0.05
_RIDGE = 0.05


@storable
class Places(NamedTuple):
    """Rows in a `RowSpace`."""

    position: Float[Any, "n d"]
    """The numbers by their rank, and then the marks, each with a deviation near 1."""
    cause: Float[Any, "n causes"]
    """A signed unit vector towards what the rest of the row does not foretell, or is extreme."""
    height: Float[Any, " n"]
    """The score, on a scale that is the same for every method."""


@storable
@dataclasses.dataclass(frozen=True)
class RowSpace:
    """Quantiles and correlations of the training rows. It holds none of the rows."""

    knots: Float[Any, "numbers knots"]
    ranks: Float[Any, "numbers knots"]
    """The normal quantile of each knot."""
    centre: Float[Any, "1 d"]
    spread: Float[Any, "1 d"]
    stretch: Float[Any, "1 d"]
    """Takes positions to where two typical rows are one apart."""
    residuals: Float[Any, "d d"]
    """Takes a position to the error of each coordinate's linear regression on the others."""
    wave_means: Float[Any, "1 waves"]
    wave_scale: float
    typical_score: float
    score_scale: float

    @classmethod
    def fit(cls, rows: Descriptor, scores: np.ndarray) -> Self:
        ordered = np.sort(rows.numbers.T, 1)
        # Rounded, so that values a hair apart make no cliff between them.
        ordered = ordered.astype(np.float16).astype(np.float32)
        knots = ordered[:, (_KNOT_LEVELS * ordered.shape[1]).astype(int)]
        ranks = np.reshape([*map(_normal_ranks, ordered, knots)], knots.shape)
        placed = _coordinates(rows, knots, ranks)
        centre, deviation = placed.mean(0, keepdims=True), placed.std(0, keepdims=True)
        spread = deviation + _LEAST_SPREAD
        position = (placed - centre) / spread

        scatter = position.T @ position / len(position)
        precision = np.linalg.inv(scatter + _RIDGE * np.eye(len(scatter)))
        precision /= np.sqrt(np.diag(precision))
        residuals = precision / np.sqrt((position @ precision).std(0)).clip(0.3)

        waves = _waves(position)
        stretch = spread / np.sqrt(2 * np.sum(deviation**2) + _LEAST_SPREAD)
        arrays = knots, ranks, centre, spread, stretch, residuals, waves.mean(0, keepdims=True)
        fields: list[Any] = [np.asarray(array, np.float32) for array in arrays]
        fields += [float(np.sqrt(waves.var(0).sum() + _LEAST_SPREAD)), *_score_scale(scores)]
        return cls(*fields)

    def places(self, rows: Descriptor, scores: Float[Any, " n"]) -> Places:
        xp = rows.numbers.__array_namespace__()
        position = (_coordinates(rows, self.knots, self.ranks) - self.centre) / self.spread
        odd = xp.concat([position @ self.residuals, rows.evidence / 2], axis=1)
        cause = odd * abs(odd)
        cause /= xp.sqrt((cause * cause).sum(1, keepdims=True)) + 1e-3
        return Places(position, cause, self.height(scores).astype(position.dtype))

    def waves(self, position: Float[Any, "n d"]) -> Float[Any, "n waves"]:
        """A basis of smooth functions of single coordinates, in which a rare value weighs most."""
        return (_waves(position) - self.wave_means) / self.wave_scale

    def height(self, scores: Any) -> Any:
        """0 for the median row and about 3 for a flagged one. It grows as a logarithm."""
        return scores.__array_namespace__().asinh((scores - self.typical_score) / self.score_scale)

    def moved(self, scores: Any, change: Any) -> Any:
        """The scores whose heights differ by `change`. Where that is 0, so is the difference."""
        xp, height = scores.__array_namespace__(), self.height(scores)
        return scores + 2 * self.score_scale * xp.cosh(height + change / 2) * xp.sinh(change / 2)


def _score_scale(scores: np.ndarray) -> tuple[float, float]:
    """The median, and the way from there to a high score, even where most scores tie."""
    typical, high, highest = map(float, np.quantile(scores, (0.5, 0.84, 0.98)))
    scale = max(high - typical, (highest - typical) / 100) or (scores.max() - typical) / 10
    return typical, float(max(scale, 1e-3 * abs(typical)) or 1)


def _normal_ranks(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    below, up_to = (np.searchsorted(ordered, values, side) for side in ("left", "right"))
    return np.interp((below + up_to + 1) / (2 * len(ordered) + 2), _KNOT_LEVELS, _DEVIATIONS)


def _coordinates(rows: Descriptor, knots: Any, ranks: Any) -> Any:
    if isinstance(rows.numbers, np.ndarray):
        ranked = np.empty(rows.numbers.shape, np.float32)
        for at, column in enumerate(rows.numbers.T):
            ranked[:, at] = np.interp(column, knots[at], ranks[at])
        return np.hstack([ranked, rows.marks / _MARK_SPREAD])
    traced = jax.vmap(jnp.interp, (1, 0, 0), 1)(rows.numbers, knots, ranks)
    return jnp.hstack([traced, rows.marks / _MARK_SPREAD])


def _waves(position: Any) -> Any:
    xp = position.__array_namespace__()
    angle = (xp.tanh(position / 1.5) + 1) * (np.pi / 2)
    return xp.concat([xp.cos(k * angle) / k**0.5 for k in range(1, 5)], axis=1)

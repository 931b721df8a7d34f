"""The distance to the nearest of a few ordinary rows, averaged over many draws of them.

A small draw seldom holds an anomaly, so a cluster of anomalies cannot vouch for itself, and the
cost for each scored row does not grow with the table.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

from mvad_jax.numerics.ordered import Ordered
from mvad_jax.storable import storable

_DRAWS = 32
_DRAW_ROWS = 16
_MOST_DIRECTIONS = 128
_TRIMMING_ROUNDS = 2
_CENTRAL_SHARE = 0.9


@storable
class Landmarks(NamedTuple):
    """Distances are Mahalanobis: the square of `x` is `|x|^2 - |x @ discount|^2`."""

    centre: Float[Array, " d"]
    discount: Float[Array, "d directions"]
    pulls: Float[Array, "*marks d"]
    """Each landmark times the precision matrix: by size and draw, or in a list."""
    squares: Float[Array, "*marks"]
    softening: Any = 1e-2
    """Keeps the root smooth where a row meets itself, and rounding would otherwise show."""
    drawn: Int[Array, "size draws"] | None = None
    """Places in the list. Wide rows are listed, so that each is held once, however often drawn."""

    @classmethod
    def fit(
        cls,
        rng: np.random.Generator,
        rows: np.ndarray,
        whitening: float,
        trusted: float,
        used: float = 1.0,
    ) -> "Landmarks":
        """Draw from the `trusted` share of likeliest rows. `whitening` runs from 0, none, to 1.

        Only the `used` share of the features is not spare.
        """
        from_middle = np.square(rows - Ordered.of(rows).median()).sum(1)
        central = from_middle <= np.quantile(from_middle, _CENTRAL_SHARE)
        kept = from_middle <= np.quantile(from_middle, trusted)
        for _ in range(_TRIMMING_ROUNDS):
            centre = rows[kept].mean(0)
            discount = _discount(rng, rows[kept] - centre, whitening, used)
            squares = _squares(rows - centre, discount)
            kept = (central & (squares <= np.quantile(squares, trusted))).nonzero()[0]
        # In a short table a draw repeats its rows, so that few rows meet themselves in it.
        size = np.clip(len(kept) // 4, 1, _DRAW_ROWS)
        draws = [rng.choice(kept, size, replace=False) for _ in range(_DRAWS)]
        drawn = np.transpose(draws)[np.arange(_DRAW_ROWS) % size]
        places: Any = None
        if rows.shape[1] > drawn.size:
            distinct, places = np.unique(drawn, return_inverse=True)
            # The list's length follows from the table's shape, so that a scorer can be reused.
            drawn = np.resize(distinct, min(drawn.size, 2 ** (len(rows) - 1).bit_length()))
            places = places.reshape(_DRAW_ROWS, _DRAWS).astype(np.int32)
        marks = rows[drawn] - centre
        marks -= marks @ discount @ discount.T
        return cls(centre, discount, marks, squares[drawn], drawn=places)  # type: ignore[arg-type]

    def distance(self, rows: Float[Array, "n d"]) -> Float[Array, " n"]:
        """Works in NumPy if it is given NumPy."""
        xp, rows = rows.__array_namespace__(), rows - self.centre[None]
        if self.drawn is None:  # A column of ones lets the product add each landmark's own square.
            terms = xp.concatenate([-2 * self.pulls, self.squares[..., None]], -1)
            extended = xp.pad(rows, ((0, 0), (0, 1)), constant_values=1)
            partial = extended @ terms.reshape(-1, terms.shape[-1]).T
            partial = partial.reshape(-1, *self.squares.shape)
        else:
            partial = (self.squares[None] - 2 * (rows @ self.pulls.T))[:, self.drawn]
        nearest = partial.min(1) + _squares(rows, self.discount)[:, None]
        draws = nearest.shape[1]  # On a CPU this product is far quicker than a mean.
        return xp.sqrt(xp.maximum(nearest, 0) + self.softening) @ xp.full(draws, 1 / draws)


def _squares(centred: Any, discount: Any) -> Any:
    return (centred**2).sum(1) - ((centred @ discount) ** 2).sum(1)


def _discount(
    rng: np.random.Generator, centred: np.ndarray, whitening: float, used: float = 1.0
) -> np.ndarray:
    """Directions of high variance count for less, under a covariance shrunk towards a sphere."""
    width = centred.shape[1]
    if not whitening:
        return np.zeros((width, 0), np.float32)
    if width <= _MOST_DIRECTIONS:
        basis = np.eye(width, dtype=np.float32)
    else:  # The leading directions, by a random sketch.
        sketch = rng.standard_normal(
            (len(centred), min(len(centred), _MOST_DIRECTIONS)), np.float32
        )
        basis = _orthonormal(centred.T @ (centred @ _orthonormal(centred.T @ sketch)))
    projected = centred @ basis
    variances, directions = np.linalg.eigh(projected.T @ projected)
    own = whitening * variances.clip(0)
    sphere = (1 - whitening) * np.square(centred).sum() / (used * width) + 1e-6
    return (basis @ directions * np.sqrt(own / (own + sphere))).astype(np.float32)


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """As QR gives them, but far sooner. Any that only rounding sets apart fade away."""
    columns = columns.astype(float)
    gram = columns.T @ columns
    lower = np.linalg.cholesky(gram + (1e-13 * np.trace(gram) + 1e-30) * np.eye(len(gram)))
    return (columns @ np.linalg.inv(lower).T).astype(np.float32)

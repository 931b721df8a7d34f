"""From encoded cells to the rows that distance-based methods compare, and back to explanations.

Scaling turns a flag that is set in one row of a thousand into a huge jump, and a typical value
put in a gap breaks the relations between columns. Either would be scored as an anomaly.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mvad_jax.methods.attribution import Score, slopes
from mvad_jax.methods.one_class.gaussian import GaussianDensity, GaussianFit
from mvad_jax.methods.one_class.interface import fit_classifier
from mvad_jax.methods.template import Attribution, Cells
from mvad_jax.numerics.blocks import map_blocks, take_rows
from mvad_jax.numerics.sampling import all_or_some, new_key, new_seed
from mvad_jax.storable import storable
from mvad_jax.training import once

_SAMPLE_ROWS = 50_000
_COMPLETION_ROUNDS = 2
_NO_KNEE = 1e4
# Undoing a logarithm can turn a mild extrapolation into an absurd one.
_FARTHEST = 10.0


@storable
class Tempering(NamedTuple):
    """Maps each column by `gain * asinh((value - centre) / width)`."""

    centre: Float[Array, " d"]
    width: Float[Array, " d"]
    gain: Float[Array, " d"]

    @classmethod
    def fit(
        cls, rows: np.ndarray, observed: np.ndarray, knee: float | None, flag_step: float | None
    ) -> "Tempering":
        """Columns of unit variance that turn logarithmic `knee` mean deviations from the median.

        The two values of a flag are put `flag_step` apart instead. None switches either rule off.
        """
        low = rows.min(0, where=observed, initial=np.inf)
        high = rows.max(0, where=observed, initial=-np.inf)
        centre = np.quantile(rows, 0.5, axis=0, method="lower")
        flag = ((rows == low) | (rows == high) | ~observed).all(0)
        flag &= (flag_step is not None) | (low >= high)
        width = np.where(flag, high - low, (knee or _NO_KNEE) * np.abs(rows - centre).mean(0))
        width[width < 1e-12] = 1
        spread = np.maximum(np.arcsinh((rows - centre) / width).std(0), 1e-9)
        # In a constant column any other value is news, so its step is not a small one.
        steps = np.where(low >= high, 1, flag_step or 1) / np.arcsinh(1)
        return cls(*np.array([centre, width, np.where(flag, steps, 1 / spread)], np.float32))

    def apply(self, values: Float[Array, "n d"]) -> Float[Array, "n d"]:
        """Works in NumPy if it is given NumPy."""
        scaled = values - self.centre[None]
        scaled /= self.width[None]
        tempered = values.__array_namespace__().asinh(scaled)
        tempered *= self.gain[None]
        return tempered

    def invert(self, rows: Float[Array, "n d"]) -> Float[Array, "n d"]:
        return self.centre[None] + self.width[None] * jnp.sinh(rows / self.gain[None])


@storable
class TablePreparation(NamedTuple):
    """Tempered columns, with each gap filled by what the rest of its row suggests."""

    tempering: Tempering
    relations: GaussianFit

    def rows(self, cells: Cells) -> Float[Array, "n d"]:
        return jax.vmap(self.relations.complete)(self.tempering.apply(cells.values), cells.observed)

    def attribute(self, score: Score, cells: Cells) -> Attribution:
        """Blame cells that are at odds with their row or, as far as none is, with their column."""
        slope = slopes(score, cells)
        in_row = jnp.maximum(slope * (cells.values - self._expected(cells)), 0)
        in_column = slope * cells.values
        explained = in_row.max(1, keepdims=True) / in_column.sum(1, keepdims=True).clip(1e-30)
        blame = in_row + jnp.maximum(1 - explained, 0) * jnp.maximum(in_column, 0)
        # An odd cell drags the others' expected values along, so ask again without it.
        trusted = cells.observed & (blame < 0.99 * blame.max(1, keepdims=True))
        return Attribution(blame, self._expected(cells._replace(observed=trusted)))

    def _expected(self, cells: Cells) -> Float[Array, "n d"]:
        rows = jax.vmap(self.relations.each_from_the_rest)(self.rows(cells))
        return self.tempering.invert(rows).clip(-_FARTHEST, _FARTHEST)


@storable
class ImagePreparation(NamedTuple):
    """Pixels around the training images' mean brightness, with gaps filled from their mean."""

    mean: Float[Array, "h w c"]
    spread: Float[Array, ""]

    def rows(self, cells: Cells) -> Float[Array, "n h w c"]:
        """Works in NumPy if it is given NumPy."""
        xp = cells.values.__array_namespace__()
        filled = xp.where(cells.observed, cells.values, self.mean[None])
        return (filled - self.mean.mean()) / self.spread

    def attribute(self, score: Score, cells: Cells) -> Attribution:
        """Blame each pixel by how fast the score falls on the way to its mean."""
        mean = jnp.broadcast_to(self.mean, cells.values.shape)
        return Attribution(jnp.maximum(slopes(score, cells) * (cells.values - mean), 0), mean)


Preparation = TablePreparation | ImagePreparation


def prepare(
    rng: np.random.Generator, cells: Cells, knee: float | None, flag_step: float | None
) -> tuple[Preparation, np.ndarray]:
    """Fit the preparation that suits these training cells, and return their rows with it."""
    sample = all_or_some(rng, len(cells.values), _SAMPLE_ROWS)
    if cells.values.ndim == 2:
        new_seed(rng)  # Unused, but each seed's result follows it.
    if isinstance(sample, slice):  # No seed has a say, so the fits of a sweep share the result.
        return once(_prepared, cells, None, knee, flag_step)
    return _prepared(cells, sample, knee, flag_step)


def _prepared(
    cells: Cells, chosen: np.ndarray | None, knee: float | None, flag_step: float | None
) -> tuple[Preparation, np.ndarray]:
    values, observed = take_rows(cells, chosen)
    if values.ndim > 2:
        images = ImagePreparation(values.mean(0), np.maximum(values.std(), np.float32(1e-3)))
        return images, np.asarray(images.rows(cells))

    tempering = Tempering.fit(values, observed, knee, flag_step)
    rows = np.asarray(tempering.apply(cells.values))
    gapped = np.flatnonzero(~cells.observed.all(1))
    unused_key, weights = new_key(np.random.default_rng(0)), np.ones(len(values), np.float32)
    for _ in range(_COMPLETION_ROUNDS if gapped.size else 1):
        relations = fit_classifier(GaussianDensity(), unused_key, take_rows(rows, chosen), weights)
        rows[gapped] = completed(relations, rows[gapped], cells.observed[gapped])
    return TablePreparation(tempering, relations), rows


def completed(relations: GaussianFit, rows: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Tempered rows with their gaps filled."""
    return rows if observed.all() else map_blocks(_complete, None, relations, rows, observed)


def _complete(_: None, relations: GaussianFit, rows: Array, observed: Array) -> Array:
    return jax.vmap(relations.complete)(rows, observed)

"""Any method for tables, on one vector for each photograph."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from mvad_jax.methods.attribution import slopes
from mvad_jax.methods.template import Attribution, Cells, Trained, TrainingData
from mvad_jax.numerics.blocks import map_blocks
from mvad_jax.numerics.sampling import evenly_spaced
from mvad_jax.storable import storable
from mvad_jax.training import Training

_SAMPLE_PHOTOS = 64


class Settings(NamedTuple):
    """The other method's fit function and settings."""

    fit: Callable[[np.random.Generator, TrainingData, Any], Any]
    settings: Any


@storable
class PooledParams(NamedTuple):
    """What standardises a patch's features, and the other method's arrays."""

    centre: Float[Array, "blocks width"]
    spread: Float[Array, "blocks width"]
    inner: PyTree = None


@storable
@dataclasses.dataclass(frozen=True)
class Pooled:
    """The `inner` method sees how far a photograph's most extreme patch goes along each axis.

    A mean over the patches would hide a small flaw.
    """

    inner: Any = None

    def rows(self, params: PooledParams, photos: Array) -> Float[Array, "n features"]:
        standard = (photos - params.centre[None, None, None]) / params.spread[None, None, None]
        return jnp.abs(standard).max((1, 2)).reshape(photos.shape[0], params.centre.size)

    def score(self, params: PooledParams, cells: Cells) -> Float[Array, " n"]:
        return self.inner.score(params.inner, Cells.of(self.rows(params, cells.values)))

    def codes(self, params: PooledParams, cells: Cells) -> Float[Array, "n features"]:
        return self.rows(params, cells.values)

    def descriptor(self, params: PooledParams, cells: Cells) -> Float[Array, "n features"]:
        return self.rows(params, cells.values)

    def attribute(self, params: PooledParams, cells: Cells) -> Attribution:
        """Blame each feature by how fast the score falls on the way to its mean."""
        centre = jnp.broadcast_to(params.centre, cells.values.shape)
        pull = slopes(lambda cells: self.score(params, cells), cells) * (cells.values - centre)
        by_patch = jnp.maximum(pull.sum((3, 4), keepdims=True), 0) ** 2
        return Attribution(jnp.broadcast_to(by_patch, centre.shape), centre)


def fit(rng: np.random.Generator, data: TrainingData, settings: Settings) -> Training[Trained]:
    """Pool the photographs, and fit the other method to them."""
    some = evenly_spaced(data.cells.values, _SAMPLE_PHOTOS)
    params = PooledParams(some.mean((0, 1, 2)), np.maximum(some.std((0, 1, 2)), 1e-4))

    def pooled(cells: Cells) -> Cells:
        return Cells.of(map_blocks(Pooled.rows, Pooled(), jax.device_put(params), cells.values))

    held_out = data.held_out and pooled(data.held_out)
    table = TrainingData(pooled(data.cells), data.labels, held_out=held_out)
    trained = yield from settings.fit(rng, table, settings.settings)
    return dataclasses.replace(
        trained, method=Pooled(trained.method), params=params._replace(inner=trained.params)
    )

"""The ensemble's parts, and their sum on a scale that is fixed in training."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from mvad_jax.methods.attribution import attribute_by_repair
from mvad_jax.methods.derm.model import CollaborativeAutoencoders
from mvad_jax.methods.ensemble.landmarks import Landmarks
from mvad_jax.methods.ensemble.marginals import CellMeasures, Marginals
from mvad_jax.methods.one_class import NeighborDistance
from mvad_jax.methods.template import Attribution, Cells
from mvad_jax.numerics.blocks import map_rows
from mvad_jax.storable import storable

LEAST_OFFSET = 1e-6


@storable
class Space(NamedTuple):
    """How much each reading of a cell counts in a distance between rows."""

    size: float
    rank: float
    rarity: float

    def rows(self, readings: CellMeasures) -> Any:
        """Works in NumPy if it is given NumPy."""
        blocks = [weight * block for weight, block in zip(self, readings, strict=True) if weight]
        return readings.rank.__array_namespace__().concat(blocks, axis=1)


@storable
class Scale(NamedTuple):
    """Maps the parts to their weighted sum: `log(part + offset) @ weights - shift`."""

    offsets: Float[Array, " parts"]
    weights: Float[Array, " parts"]
    shift: Float[Array, ""]

    @classmethod
    def of_one(cls, part: int, parts: int) -> "Scale":
        """The scale on which the score is the logarithm of one part."""
        offsets, weights = np.full(parts, LEAST_OFFSET), np.arange(parts) == part
        return cls._make(np.asarray(x, np.float32) for x in (offsets, weights, 0))

    @classmethod
    def fit(cls, parts: np.ndarray, shares: np.ndarray) -> "Scale":
        """Make each part's median 0 and its deviation its share, over `(rows, parts)`."""
        offsets = parts.mean(0) / 10 + LEAST_OFFSET
        logs = np.log(parts + offsets)
        medians = np.median(logs, 0)
        weights = shares / shares.sum() / (1.25 * np.abs(logs - medians).mean(0) + 1e-2)
        return cls._make(np.asarray(x, np.float32) for x in (offsets, weights, medians @ weights))


@storable
class EnsembleParams(NamedTuple):
    autoencoders: PyTree
    marginals: Marginals
    references: tuple[Any, ...]
    """For each space, `Landmarks` or the stored rows of a neighbour search."""
    scale: Scale


@storable
@dataclasses.dataclass(frozen=True)
class TableEnsemble:
    """Sums the autoencoders' error, the cells' rarity, and a distance in each of `spaces`."""

    autoencoders: CollaborativeAutoencoders
    spaces: tuple[Space, ...]
    neighbors: NeighborDistance
    rarity_floor: float = 0.1

    def score(self, params: EnsembleParams, cells: Cells) -> Float[Array, " n"]:
        readings = self.readings(params, cells)
        parts = [self.autoencoders.score(params.autoencoders, cells), self.rarity(readings)]
        for space, references in zip(self.spaces, params.references, strict=True):
            parts.append(self._distance(references, space.rows(readings)))
        offsets, weights, shift = params.scale
        return sum(weights[at] * jnp.log(x + offsets[at]) for at, x in enumerate(parts)) - shift

    def attribute(self, params: EnsembleParams, cells: Cells) -> Attribution:
        expected = params.marginals.snap(
            self.autoencoders.impute(params.autoencoders, cells.values)
        )
        return attribute_by_repair(functools.partial(self.score, params), cells, expected)

    def readings(self, params: EnsembleParams, cells: Cells) -> CellMeasures:
        """Each cell's size, rank and rarity."""
        return params.marginals.read(self.filled(params.autoencoders, cells), cells.observed)

    def rarity(self, readings: CellMeasures) -> Any:
        """Of each row. Works in NumPy if it is given NumPy."""
        xp = readings.rarity.__array_namespace__()
        return xp.sqrt(xp.sum(xp.maximum(readings.rarity, 0) ** 2, 1) + self.rarity_floor)

    def deviations(self, params: EnsembleParams, cells: Cells) -> Float[Array, "n d"]:
        """How much each cell sets its row apart, by all its readings and DERM's error."""
        size, rank, rarity = self.readings(params, cells)
        errors = (
            self.autoencoders.reconstruct(params.autoencoders, cells.values).mean(0) - cells.values
        )
        squares = size**2 + rank**2 + jnp.maximum(rarity, 0) ** 2 / 2 + 4 * errors**2
        return jnp.where(cells.observed, squares, 0) ** 2

    def filled(self, autoencoders: PyTree, cells: Cells) -> Float[Array, "n d"]:
        """Each gap filled as the rest of its row suggests, so that it breaks no relation."""
        guesses = self.autoencoders.reconstruct(autoencoders, cells.values).mean(0)
        return jnp.where(cells.observed, cells.values, guesses)

    def _distance(self, references: Any, rows: Float[Array, "n d"]) -> Float[Array, " n"]:
        if isinstance(references, Landmarks):
            return references.distance(rows)
        return map_rows(functools.partial(self.neighbors.score, references), rows)

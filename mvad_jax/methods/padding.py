"""A method fitted with spare features, so that tables of many widths share its programs."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, PyTree

from mvad_jax.methods.template import Attribution, Cells
from mvad_jax.storable import storable


@storable
@dataclasses.dataclass(frozen=True)
class Padding:
    """Each feature's place among `width`. The other places are spare, and always missing."""

    places: tuple[int, ...]
    width: int

    def features(self, features: Any, filler: Any = np.nan) -> Any:
        """Works in NumPy if it is given NumPy."""
        xp = features.__array_namespace__()
        return xp.pad(features, ((0, 0), (0, 1)), constant_values=filler).take(self._sources, 1)

    def cells(self, cells: Cells) -> Cells:
        return Cells(self.features(cells.values, 0), self.features(cells.observed, False))

    def removed(self, tree: PyTree) -> PyTree:
        """Of arrays with an entry for every place, those of the features."""
        return jax.tree.map(lambda leaf: leaf.take(np.array(self.places), 1), tree)

    @functools.cached_property
    def _sources(self) -> np.ndarray:
        sources = np.full(self.width, len(self.places))
        sources[list(self.places)] = range(len(self.places))
        return sources


@storable
@dataclasses.dataclass(frozen=True)
class Padded:
    """`method` on features without the spare ones. The host pads them first, and calls `method`."""

    method: Any
    padding: Padding

    def score(self, params: PyTree, cells: Cells) -> Float[Array, " n"]:
        return self.method.score(params, self.padding.cells(cells))

    def attribute(self, params: PyTree, cells: Cells) -> Attribution:
        return self.padding.removed(self.method.attribute(params, self.padding.cells(cells)))

"""A one-class classifier as a method."""

import dataclasses
from typing import NamedTuple

import jax
from jaxtyping import Array, Float, PyTree

from mvad_jax.methods.one_class import OneClass
from mvad_jax.methods.one_class.preparation import Preparation
from mvad_jax.methods.one_class.pretext import Pretext
from mvad_jax.methods.template import Attribution, Cells
from mvad_jax.storable import storable


@storable
class OneClassParams(NamedTuple):
    """The arrays of each stage of a `OneClassMethod`."""

    preparation: Preparation
    classifier: PyTree
    representation: PyTree = None


@storable
@dataclasses.dataclass(frozen=True)
class OneClassMethod:
    """A one-class classifier on prepared rows, or on the representation that `task` learnt."""

    classifier: OneClass
    task: Pretext | None = None

    def score(self, params: OneClassParams, cells: Cells) -> Float[Array, " n"]:
        def score_one(row: Array) -> Array:
            features = self.task.features(params.representation, row) if self.task else row.ravel()
            return self.classifier.score(params.classifier, features)

        return jax.vmap(score_one)(params.preparation.rows(cells))

    def codes(self, params: OneClassParams, cells: Cells) -> Float[Array, "n features"]:
        """The representation that the classifier sees."""
        if self.task is None:
            raise ValueError(
                "no representation was learnt, so there are no codes; set representation"
            )
        rows = params.preparation.rows(cells)
        return jax.vmap(self.task.features, (None, 0))(params.representation, rows)

    def attribute(self, params: OneClassParams, cells: Cells) -> Attribution:
        return params.preparation.attribute(lambda cells: self.score(params, cells), cells)

"""Running a method on encoded rows, with their missing cells and the out-of-range term."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from mvad_jax.data.encoders.encoder import Features
from mvad_jax.data.encoders.scaling import KNEE, LIMIT
from mvad_jax.methods.padding import Padded
from mvad_jax.methods.template import Attribution, Cells, Method
from mvad_jax.numerics.blocks import compiled, effort_for, map_blocks
from mvad_jax.training import Calling, called, fetched


class Scorer(NamedTuple):
    """A trained method, and the worth in its own units of a cell that is out of range."""

    method: Any
    params: PyTree
    range_weight: float = 1.0

    def __call__(self, features: Features, condition: Any = None) -> Float[Array, " n"]:
        return compiled(_scores, self.method, self.params, self.range_weight, features, condition)

    def scores(
        self, features: Features, condition: Any = None, devices: Sequence[Any] = ()
    ) -> np.ndarray:
        """The same scores for any number of rows, with few compilations."""
        return self.parts(features, condition, devices) @ (1.0, self.range_weight)

    def parts(
        self,
        features: Features,
        condition: Any = None,
        devices: Sequence[Any] = (),
        job_rows: int = 0,
    ) -> np.ndarray:
        """Two columns: each row's score under the method, and how far it lies out of range.

        With `job_rows`, by the program that would score so many.
        """
        method, features = self._unwrapped(features)
        effort = effort_for(features, job_rows)
        return map_blocks(
            _parts, method, self.params, features, condition, devices=devices, effort=effort
        )

    def parts_together(
        self, features: Features, condition: Any, devices: Sequence[Any]
    ) -> Calling[np.ndarray]:
        """The same within a fit, so that a sweep can score all its members at once."""

        def alone(method: Method, params: PyTree, *rows: Any) -> np.ndarray:
            return Scorer(method, jax.device_put(params)).parts(features, condition, devices)

        arrays = self.params, features, condition
        return fetched((yield from called(_parts, self.method, *arrays, alone=alone)))

    def attribution(self, features: Features, condition: Any = None) -> Attribution:
        """Blame that sums to one in each row, or to zero where nothing is to blame."""
        method, features = self._unwrapped(features)
        why = map_blocks(
            _attribution, method, self.params, features, condition, effort=effort_for(features)
        )
        return why if method is self.method else self.method.padding.removed(why)

    def apply(
        self, function: Callable[..., PyTree], features: Features, condition: Any = None
    ) -> Any:
        """Any other `function(method, params, cells)`, on any number of rows."""
        return map_blocks(function, self.method, self.params, *_arguments(features, condition))

    def exported(
        self, features: Features, condition: Any, platforms: Sequence[str], then: Callable[..., Any]
    ) -> jax.export.Exported:
        """A program for any number of rows like these. No platform's device need be present.

        It returns `then(features, scores)`.
        """
        (rows,) = jax.export.symbolic_shape("rows")
        features, given = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct((rows, *leaf.shape[1:]), leaf.dtype),
            (features, {} if condition is None else {"condition": condition}),
        )

        def score(features: Features, condition: Any = None) -> Array:
            return then(features, self(features, condition))

        program = jax.jit(score)  # noqa: TID251  It dies with this call.
        return jax.export.export(program, platforms=platforms)(features, **given)

    def _unwrapped(self, features: Features) -> tuple[Any, Features]:
        """Padding on the host leaves a program that other tables share."""
        if isinstance(self.method, Padded):
            return self.method.method, self.method.padding.features(features)
        return self.method, features


def to_cells(features: Features) -> Any:
    """The `Cells` that a method sees of encoded rows: bounded, whatever the features are."""
    return Cells.of(features, LIMIT)


def out_of_range(features: Features) -> Features:
    """Zero for any ordinary value, and growing with the logarithm of a wild one."""
    return jax.tree.map(
        lambda x: x.__array_namespace__().where(abs(x) > LIMIT, abs(x) - LIMIT, 0) / KNEE, features
    )


def _row_sums(tree: PyTree) -> Float[Array, " n"]:
    return jax.tree.reduce(jnp.add, jax.tree.map(lambda x: x.sum(range(1, x.ndim)), tree))


def _arguments(features: Features, condition: Any) -> tuple[Any, ...]:
    return (to_cells(features),) if condition is None else (to_cells(features), condition)


def _parts(method: Method, params: PyTree, features: Features, condition: Any) -> Array:
    own = method.score(params, *_arguments(features, condition))
    return jnp.stack([own, _row_sums(out_of_range(features))], 1)


def _scores(method: Method, params: PyTree, range_weight: float, *rows: Any) -> Array:
    parts = _parts(method, params, *rows)
    return parts[:, 0] + range_weight * parts[:, 1]


def _attribution(method: Method, params: PyTree, features: Features, condition: Any) -> Attribution:
    blame, expected = method.attribute(params, *_arguments(features, condition))
    blame = jax.tree.map(lambda b, x: jnp.where(jnp.isnan(x), 0, b), blame, features)
    excess = out_of_range(features)
    # The method's own score is worth about one range_weight in a row that is out of range.
    blame = jax.tree.map(jnp.add, _shares(blame), excess)
    return Attribution(_shares(blame), expected)


def _shares(blame: PyTree) -> PyTree:
    totals = jnp.maximum(_row_sums(blame), 1e-30)
    return jax.tree.map(lambda leaf: leaf / jnp.expand_dims(totals, range(1, leaf.ndim)), blame)

"""What the autoencoders of tables and images offer beyond scores."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.data.encoders.encoder import Features
from mvad_jax.detectors.images import ImageDetector
from mvad_jax.fitting.scorer import Context, to_cells
from mvad_jax.numerics.blocks import in_blocks


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class AutoencodingDetector(ImageDetector):
    """A detector whose method has `codes`, and expects of each row its reconstruction."""

    def latent_codes(self, X: Any, **given: Any) -> np.ndarray:
        """The learnt features of each row, as `(rows, code size)`."""
        return self._run(type(self._method).codes, *self._inputs(X, given))

    def reconstruct(self, X: Any, **given: Any) -> np.ndarray:
        """What the network makes of each row, in the shape and on the scale of `encode(X)`."""
        return self._fitted.scorer.attribution(*self._inputs(X, given)).expected

    @property
    def _method(self) -> Any:
        return self._fitted.trained.method

    def _inputs(self, X: Any, given: dict[str, Any]) -> tuple[Features, Context]:
        features = self.encode(X)
        return features, self._context(len(features), **given)

    def _run(self, function: Callable[..., PyTree], features: Features, context: Context) -> Any:
        """Any of the method's functions of `(params, cells, **context)`, on any number of rows."""
        scorer = self._fitted.scorer
        return run_method(function, scorer.method, scorer.params, to_cells(features), **context)


def run_method(
    function: Callable[..., PyTree], method: Any, params: PyTree, *rows: PyTree, **context: Any
) -> Any:
    """`function(method, params, *rows, **context)`, compiled, in blocks of rows."""
    return in_blocks(functools.partial(_call, function, method, params), (rows, context))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _call(function: Callable[..., PyTree], method: Any, params: PyTree, block: PyTree) -> PyTree:
    rows, context = block
    with jax.default_matmul_precision("highest"):
        return function(method, params, *rows, **context)

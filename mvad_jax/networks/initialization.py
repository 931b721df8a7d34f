"""Initial weights drawn on the host, because compiling `Module.init` outlasts a small fit."""

import functools
import math
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import PyTree


def initialize(
    rng: np.random.Generator, module: nn.Module, *inputs: PyTree, members: int | None = None
) -> PyTree:
    """Variables for `module.apply`: LeCun-normal kernels, unit scales, and zeros for the rest.

    Only the shapes of `inputs` are used. With `members`, that many are stacked on a first axis.
    """
    stack = () if members is None else (members,)

    def draw(path: tuple[Any, ...], leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        shape, name = (*stack, *leaf.shape), path[-1].key
        if name == "kernel":
            return rng.standard_normal(shape, np.float32) / math.prod(leaf.shape[:-1]) ** 0.5
        return np.full(shape, name == "scale", np.float32)

    leaves, structure = jax.tree.flatten(inputs)
    specs = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
    return jax.tree.map_with_path(draw, _shapes(module, structure, specs))


@functools.lru_cache(maxsize=64)
def _shapes(module: nn.Module, structure: Any, specs: tuple[jax.ShapeDtypeStruct, ...]) -> PyTree:
    def init(*inputs: PyTree) -> PyTree:
        return module.init(jax.random.key(0), *inputs)

    return jax.eval_shape(init, *jax.tree.unflatten(structure, specs))

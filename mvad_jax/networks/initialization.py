"""Initial weights. Ours are drawn on the host, because compiling `init` outlasts a small fit."""

import functools
import math
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.compiling import bounded_jit
from mvad_jax.networks.stateful import Network, call
from mvad_jax.storable import OwnCode, is_ours


def initialize(
    rng: np.random.Generator,
    module: nn.Module | Network,
    *inputs: PyTree,
    members: int | None = None,
) -> PyTree:
    """Variables for `module.apply`. With `members`, that many are stacked on a first axis.

    This package's modules get LeCun-normal kernels and zeros for the rest, and need only the
    shapes of `inputs`. Any other module runs its own initialisers.
    """
    stack = () if members is None else (members,)
    if isinstance(module, Network) or not _is_plain(module):
        seeds = rng.integers(2**32, size=(*stack, 2), dtype=np.uint32)
        return jax.device_get(_own_variables(OwnCode("network", module), seeds, inputs))

    def draw(path: tuple[Any, ...], leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        shape, name = (*stack, *leaf.shape), path[-1].key
        if name == "kernel":
            return rng.standard_normal(shape, np.float32) / math.prod(leaf.shape[:-1]) ** 0.5
        return np.zeros(shape, np.float32)

    leaves, structure = jax.tree.flatten(inputs)
    specs = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
    return jax.tree.map_with_path(draw, _shapes(module, structure, specs))


def _is_plain(module: nn.Module) -> bool:
    """Whether it is ours, and holds no module of another's."""
    fields = jax.tree.leaves([value for name, value in vars(module).items() if name != "parent"])
    return is_ours(type(module)) and all(_is_plain(f) for f in fields if isinstance(f, nn.Module))


@functools.partial(bounded_jit, static_argnums=0)
def _own_variables(module: OwnCode, seeds: jax.Array, inputs: tuple[PyTree, ...]) -> PyTree:
    def init(seed: jax.Array) -> PyTree:
        key = jax.random.wrap_key_data(seed, impl="threefry2x32")
        if isinstance(module.value, Network):
            return module.value.init(key, *inputs)
        return module.value.init(key, *inputs, method=call)

    return (init if seeds.ndim == 1 else jax.vmap(init))(seeds)


@functools.lru_cache(maxsize=64)
def _shapes(module: nn.Module, structure: Any, specs: tuple[jax.ShapeDtypeStruct, ...]) -> PyTree:
    def init(*inputs: PyTree) -> PyTree:
        return module.init(jax.random.key(0), *inputs)

    return jax.eval_shape(init, *jax.tree.unflatten(structure, specs))

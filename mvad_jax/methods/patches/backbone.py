"""A pretrained transformer as the backbone of a photograph's encoder."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from mvad_jax.networks import VisionTransformer, load_dinov2
from mvad_jax.numerics.blocks import map_blocks
from mvad_jax.storable import storable

_AXES = 63
_ACCELERATOR_BATCH = 16


@storable
class Architecture(NamedTuple):
    """The fields of a `VisionTransformer`."""

    width: int
    heads: int
    blocks: tuple[int, ...]
    patch_side: int
    learnt_side: int

    @classmethod
    def of(cls, module: VisionTransformer) -> Self:
        return cls(*(getattr(module, name) for name in cls._fields))


@storable
class Subspace(NamedTuple):
    """For each block, the mean direction of the training patches and their principal axes."""

    centre: Float[Array, "blocks width"]
    axes: Float[Array, "blocks width axes"]


@storable
@dataclasses.dataclass(frozen=True)
class Backbone:
    """A patch's features are its place along the axes and, last, its distance from them all.

    They are a sixth as long as its token, and still show how much of it is new.
    """

    architecture: Architecture
    variables: PyTree
    subspace: Subspace | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None, blocks: Sequence[int] | None) -> Self:
        module, variables = load_dinov2(path, blocks)
        return cls(Architecture.of(module), variables)

    @property
    def patch_side(self) -> int:
        return self.architecture.patch_side

    @property
    def batch_size(self) -> int:
        """On a CPU, one image's activations stay in the cache, and threads take images in turn."""
        return 1 if jax.default_backend() == "cpu" else _ACCELERATOR_BATCH

    def tokens(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return map_blocks(_tokens, self.architecture, self._on_device, pixels)

    def reduced(self, patch_tokens: np.ndarray) -> Self:
        centres, axes = [], []
        for tokens in np.moveaxis(patch_tokens, -2, 0):
            directions = _directions(tokens.reshape(-1, tokens.shape[-1]))
            centres.append(directions.mean(0))
            directions -= centres[-1]
            rising = np.linalg.eigh((directions.T @ directions).astype(float))[1]
            axes.append(rising[:, ::-1][:, : self.feature_shape()[1] - 1])
        arrays: Any = np.array(centres), np.array(axes, np.float32)
        return dataclasses.replace(self, subspace=Subspace(*arrays))

    def features(self, pixels: np.ndarray) -> np.ndarray:
        return map_blocks(_features, None, self.subspace, self.tokens(pixels)[1])

    def feature_shape(self) -> tuple[int, int]:
        return len(self.architecture.blocks), min(_AXES, self.architecture.width // 2) + 1

    @functools.cached_property
    def _on_device(self) -> PyTree:
        return jax.device_put(self.variables)


def _tokens(architecture: Architecture, variables: PyTree, pixels: Array) -> PyTree:
    return jax.vmap(VisionTransformer(*architecture).apply, (None, 0))(variables, pixels)


def _directions(tokens: Array | np.ndarray) -> Array | np.ndarray:
    return tokens / ((tokens**2).sum(-1, keepdims=True) + 1e-12) ** 0.5


def _features(_: None, subspace: Subspace, tokens: Float[Array, "n rows columns b w"]) -> Array:
    centred = _directions(tokens) - subspace.centre[None, None, None]
    along = jnp.einsum("nrcbw,bwa->nrcba", centred, subspace.axes)
    beside = centred - jnp.einsum("nrcba,bwa->nrcbw", along, subspace.axes)
    return jnp.concatenate([along, jnp.linalg.norm(beside, axis=-1, keepdims=True)], -1)

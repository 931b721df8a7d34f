"""The tasks from which SRR learns a representation of images. It scores as a `OneClassMethod`."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Key, PyTree, Scalar

from mvad_jax.networks import ConvEncoder, noise
from mvad_jax.storable import storable
from mvad_jax.training import Diagnostics, Hyper

Image = Float[Array, "h w c"]

_PATCH_AREAS = (0.02, 0.15)
_PATCH_ASPECT = 3.3


def rotations(image: Image) -> Float[Array, "4 side side c"]:
    """The four quarter turns of an image, first made square by repeating its edge."""
    height, width, _ = image.shape
    side = max(height, width)
    square = jnp.pad(image, ((0, side - height), (0, side - width), (0, 0)), "edge")
    return jnp.stack([jnp.rot90(square, turns) for turns in range(4)])


def cut_paste(key: Key[Array, ""], image: Image) -> Image:
    """The image with a random patch of itself pasted at another random place."""
    size = jnp.array(image.shape[:2])
    dice = noise.uniform(key, (3, 2))
    area = _PATCH_AREAS[0] + dice[0, 0] * (_PATCH_AREAS[1] - _PATCH_AREAS[0])
    aspect = _PATCH_ASPECT ** ((2 * dice[0, 1] - 1) * jnp.array([1, -1]))
    patch = jnp.clip(jnp.round(size * jnp.sqrt(area * aspect)), 1, size)
    source, target = (dice[1:] * (size - patch + 1)[None]).astype(int)
    down, across = (jnp.arange(image.shape[axis]) - target[axis] for axis in (0, 1))
    inside = ((down >= 0) & (down < patch[0]))[:, None] & ((across >= 0) & (across < patch[1]))[
        None
    ]
    moved = image.take(down + source[0], 0, mode="clip").take(across + source[1], 1, mode="clip")
    return jnp.where(inside[..., None], moved, image)


@dataclasses.dataclass(frozen=True)
class _VersionTask:
    """Name which version of an image the network is shown."""

    channels: tuple[int, ...] = (16, 32, 64)
    width: int = 32

    def versions(self, key: Key[Array, ""], image: Image) -> Float[Array, "versions h w c"]:
        raise NotImplementedError

    def init(self, key: Key[Array, ""], example: Image) -> PyTree:
        versions = self.versions(key, example)
        return {
            "encoder": self._encoder.init(noise.fold(key, 0), versions),
            "head": nn.Dense(len(versions)).init(noise.fold(key, 1), jnp.zeros(self.width)),
        }

    def loss(
        self, params: PyTree, key: Key[Array, ""], batch: Float[Array, "n h w c"], hyper: Hyper
    ) -> tuple[Scalar, Diagnostics]:
        versions = jax.vmap(self.versions)(noise.split(key, len(batch)), batch)
        codes = nn.relu(self._encode(params, versions))
        logits: Any = nn.Dense(versions.shape[1]).apply(params["head"], codes)
        right = logits.argmax(-1) == jnp.arange(versions.shape[1])[None]
        loss = -jnp.diagonal(jax.nn.log_softmax(logits), axis1=1, axis2=2).mean()
        return loss, {"accuracy": right.mean()}

    @property
    def _encoder(self) -> ConvEncoder:
        return ConvEncoder(self.channels, self.width)

    def _encode(self, params: PyTree, images: Array) -> Any:
        return self._encoder.apply(params["encoder"], images)


@storable
@dataclasses.dataclass(frozen=True)
class RotationTask(_VersionTask):
    """Predict by how many quarter turns an image was rotated (Gidaris et al. 2018)."""

    def versions(self, key: Key[Array, ""], image: Image) -> Float[Array, "4 side side c"]:
        return rotations(image)

    def features(self, params: PyTree, example: Image) -> Float[Array, " features"]:
        """The loss on each turn. The codes themselves rank photographs no better than chance."""
        codes = nn.relu(self._encode(params, rotations(example)))
        logits: Any = nn.Dense(len(codes)).apply(params["head"], codes)
        # As a softplus, the tiny loss of a nearly certain answer keeps its digits.
        wrong = jnp.where(jnp.eye(len(codes), dtype=bool), -1e30, logits)
        return jax.nn.softplus(jax.nn.logsumexp(wrong, 1) - jnp.diagonal(logits))


@storable
@dataclasses.dataclass(frozen=True)
class CutPasteTask(_VersionTask):
    """Tell an image from one with a patch of itself pasted elsewhere (Li et al. 2021)."""

    def versions(self, key: Key[Array, ""], image: Image) -> Float[Array, "2 h w c"]:
        return jnp.stack([image, cut_paste(key, image)])

    def features(self, params: PyTree, example: Image) -> Float[Array, " features"]:
        return self._encode(params, example)

"""A photograph is as odd as its patches that lie farthest from any remembered patch."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Scalar

from mvad_jax.methods.template import Attribution, Cells
from mvad_jax.numerics.nearest import FAR
from mvad_jax.storable import storable

Photo = Float[Array, "rows columns blocks width"]
"""A vector for each patch and each block of the backbone. Its last entry is the part of the patch
that lies off the training patches' principal axes."""
Heat = Float[Array, "... rows columns"]

_ROUNDING = 1e-8


@storable
class Memory(NamedTuple):
    """Normal patches, chosen for each block apart, and the photographs that they are from."""

    patches: Float[Array, "blocks size width"]
    owners: Int[Array, "blocks size"]
    fingerprints: Float[Array, "photos marks"]
    usual_gap: Scalar
    """The median of those photographs' `gap`."""
    weights: Float[Array, " blocks"]
    defects: Float[Array, "known blocks width"] | None = None
    """The oddest patches of labelled anomalies."""


@storable
@dataclasses.dataclass(frozen=True)
class PatchDistance:
    """The mean of the `peaks` hottest patches, less `background` times the median patch.

    A photograph that is a little strange all over, as under other light, so counts for less than
    one with a flaw.
    """

    peaks: int = 3
    background: float = 0.5
    defect_weight: float = 1.0
    """A patch gains this much for each unit by which it is nearer a known defect than normal."""
    novelty: float = 0.6
    """The weight of a patch's part off the axes, in which no other patch can be near it."""
    twin_reach: float = 0.5
    twin_rank: int = 10
    """A photograph's twins, such as itself or its part under other light, are within this share
    of its `gap` to the photograph of this rank. It is never compared with them, so that training
    photographs score as those of new parts do."""
    fingerprint_side: int = 4
    blur: float = 0.8
    """Of a heat map, in patches."""
    sharpness: float = 5.0
    """The power of its heat that is a patch's blame."""

    def score(self, memory: Memory, cells: Cells) -> Float[Array, " n"]:
        return self.summary(self.heat(memory, cells))

    def summary(self, heat: Heat) -> Float[Array, " n"]:
        """Works in NumPy if it is given NumPy."""
        xp, (count, rows, columns) = heat.__array_namespace__(), heat.shape
        rising = xp.sort(heat.reshape(count, rows * columns), axis=1)
        return rising[:, -self.peaks :].mean(1) - self.background * rising[:, rows * columns // 2]

    def attribute(self, memory: Memory, cells: Cells) -> Attribution:
        heat = blurred(self.heat(memory, cells), self.blur)
        blame = (heat / heat.max((1, 2), keepdims=True).clip(1e-30)) ** self.sharpness
        everywhere = jnp.broadcast_to(blame[..., None, None], cells.values.shape)
        return Attribution(everywhere, jnp.zeros_like(everywhere))

    def codes(self, memory: Memory, cells: Cells) -> Float[Array, "n code"]:
        return self.descriptor(memory, cells)

    def descriptor(self, memory: Memory, cells: Cells) -> Float[Array, "n code"]:
        """The mean of each photograph's hottest patches, which says what kind of flaw it has."""
        heat = self.heat(memory, cells)
        count, rows, columns, blocks, width = cells.values.shape
        hottest = jax.lax.top_k(heat.reshape(count, -1), min(self.peaks, rows * columns))[1]
        patches = cells.values.reshape(count, rows * columns, blocks * width)
        return jnp.take_along_axis(patches, hottest[..., None], 1).mean(1)

    def heat(self, memory: Memory, cells: Cells) -> Heat:
        def of_one(photo: Photo) -> Heat:
            heat = self._distances(memory, photo) @ memory.weights
            if memory.defects is None:
                return heat
            to_defects = jnp.einsum("pbk,b->pk", _squares(photo, memory.defects), memory.weights)
            nearer = heat - to_defects.min(1).reshape(heat.shape)
            return heat + self.defect_weight * jnp.maximum(nearer, 0)

        return jax.lax.map(of_one, cells.values)

    def distances(self, memory: Memory, photos: Array) -> Float[Array, "n rows columns blocks"]:
        """Each block's part of the heat, before it is weighted."""
        return jax.lax.map(lambda photo: self._distances(memory, photo), photos)

    def fingerprint(self, photo: Photo) -> Float[Array, " marks"]:
        """How the photograph departs from its own mean, on a coarse grid. NumPy stays NumPy."""

        def bands(size: int) -> np.ndarray:
            count = min(self.fingerprint_side, size)
            inside = np.arange(size)[None] * count // size == np.arange(count)[:, None]
            return (inside / inside.sum(1, keepdims=True)).astype(np.float32)

        xp, (down, across) = photo.__array_namespace__(), map(bands, photo.shape[:2])
        coarse = xp.tensordot(across, xp.tensordot(down, photo, 1), (1, 1))
        return (coarse - coarse.mean((0, 1), keepdims=True)).ravel()

    def gap(self, squares: Float[Array, "... photos"]) -> Float[Array, "..."]:
        """Among squared distances between fingerprints, one that is beyond any twin's."""
        rising = squares.__array_namespace__().sort(squares, axis=-1)
        return rising[..., min(self.twin_rank, squares.shape[-1] // 2)]

    def _distances(self, memory: Memory, photo: Photo) -> Float[Array, "rows columns blocks"]:
        apart = ((memory.fingerprints - self.fingerprint(photo)[None]) ** 2).sum(1)
        reach = self.twin_reach * jnp.minimum(self.gap(apart), memory.usual_gap)
        twins = (apart <= reach + _ROUNDING)[memory.owners]
        twins &= ~twins.all(1, keepdims=True)
        found = nearest(photo.reshape(-1, *photo.shape[2:]), memory.patches, twins)
        return found.reshape(photo.shape[:3]) + self.novelty * photo[..., -1] ** 2


def nearest(
    patches: Float[Array, "n blocks width"],
    remembered: Float[Array, "blocks size width"],
    barred: Array | bool = False,
) -> Float[Array, "n blocks"]:
    """In each block, the squared distance to the nearest remembered patch that is not `barred`."""
    offsets = jnp.where(barred, FAR, (remembered**2).sum(-1))
    nearest_in = [
        (offset[None] - 2 * patches[:, at] @ own.T).min(1)
        for at, (own, offset) in enumerate(zip(remembered, offsets, strict=True))
    ]
    return jnp.maximum(jnp.stack(nearest_in, 1) + (patches**2).sum(-1), 0)


def blurred(heat: Heat, deviation: float) -> Heat:
    """Under a Gaussian of so many patches."""

    def along(size: int) -> np.ndarray:
        steps = np.arange(size, dtype=np.float32)
        weights = np.exp(-(((steps[:, None] - steps) / deviation) ** 2) / 2)
        return weights / weights.sum(1, keepdims=True)

    return jnp.einsum("ri,cj,...ij->...rc", *map(along, heat.shape[-2:]), heat)


def _squares(photo: Photo, others: Array) -> Float[Array, "patches blocks others"]:
    patches = photo.reshape(-1, *photo.shape[2:])
    lengths = (patches**2).sum(-1)[..., None] + (others**2).sum(-1).T[None]
    return lengths - 2 * jnp.einsum("pbw,kbw->pbk", patches, others)

"""Any kind of features as a few hundred coordinates at most. Works in NumPy and in JAX."""

from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import jax
import numpy as np
from jaxtyping import Float, Int, PyTree

from mvad_jax.storable import storable

_GRID = 8
_MOST_COORDINATES = 192
_OWN_LEVELS = 8


@runtime_checkable
class Describing(Protocol):
    """A method that knows better than its features do which rows are alike."""

    def descriptor(self, params: PyTree, cells: Any, /) -> Float[Any, "n d"]:
        """Numbers that are close for rows that should share a verdict."""


class Descriptor(NamedTuple):
    """All that feedback knows of a row besides its score. Every cell is finite."""

    numbers: Float[Any, "n numbers"]
    marks: Float[Any, "n marks"]
    """1 or 0, for a category or a gap."""
    evidence: Float[Any, "n evidence"]
    """How far each cell is from the typical, in about deviations."""


class Roles(NamedTuple):
    """Which of the `flattened` features are what."""

    numbers: np.ndarray
    codes: np.ndarray
    """These hold a category's rank, from the commonest down, times `code_unit`."""
    evidence: np.ndarray
    stress: np.ndarray
    """What brings each evidence to about deviations."""
    code_unit: float = 1.0

    @classmethod
    def of_numbers(cls, width: int) -> Self:
        return cls(np.arange(width), np.arange(0), np.arange(width), np.ones(width))


@storable
class Describer(NamedTuple):
    """The features that make up each part of a `Descriptor`."""

    numbers: Int[Any, " numbers"]
    codes: Int[Any, " levels"]
    levels: Float[Any, " levels"]
    gaps: Int[Any, " gaps"]
    evidence: Int[Any, " evidence"]
    stress: Float[Any, " evidence"]
    code_unit: float

    @classmethod
    def fit(cls, rows: np.ndarray, roles: Roles) -> Self:
        """It has a mark for each level of a code, and for each gap, that some of the rows have."""
        levels = [np.unique(_level(rows[:, at], roles.code_unit)) for at in roles.codes]
        codes = roles.codes.repeat([len(own) for own in levels] or 0)
        gaps = roles.numbers[np.isnan(rows[:, roles.numbers]).any(0)]
        found = np.concatenate([[], *levels], dtype=np.float32)
        stress = roles.stress.astype(np.float32)
        return cls(roles.numbers, codes, found, gaps, roles.evidence, stress, roles.code_unit)

    def __call__(self, rows: Float[Any, "n d"]) -> Descriptor:
        xp = rows.__array_namespace__()
        filled = xp.where(xp.isnan(rows), 0, rows)
        coded = _level(filled[:, self.codes], self.code_unit) == self.levels[None]
        marks = xp.concat([coded, xp.isnan(rows[:, self.gaps])], axis=1).astype(np.float32)
        parts = filled[:, self.numbers], marks, filled[:, self.evidence] * self.stress[None]
        return Descriptor(*map(_folded, parts))

    @property
    def sources(self) -> np.ndarray | None:
        """The feature behind each number, mark and evidence, unless several share one."""
        parts = [self.numbers, np.append(self.codes, self.gaps), self.evidence]
        return np.concatenate(parts) if max(map(len, parts)) <= _MOST_COORDINATES else None


def flattened(features: PyTree) -> Float[Any, "n d"]:
    """Views side by side, and an image as its means on a coarse grid. A table is not copied."""
    leaves = [_pooled(x) if x.ndim == 4 else x for x in jax.tree.leaves(features)]
    leaves = [x.reshape(x.shape[0], np.prod(x.shape[1:], dtype=int)) for x in leaves]
    return leaves[0] if len(leaves) == 1 else leaves[0].__array_namespace__().concat(leaves, axis=1)


def _pooled(images: Any) -> Any:
    xp = images.__array_namespace__()
    for axis in (1, 2):
        bands = xp.array_split(images, min(_GRID, images.shape[axis]), axis)
        images = xp.stack([band.mean(axis) for band in bands], axis)
    return images


def _level(codes: Any, unit: float) -> Any:
    """The commonest categories have a level each, and the others share as many more."""
    rank = (codes / unit).round()
    return rank.__array_namespace__().where(
        rank < _OWN_LEVELS, rank, _OWN_LEVELS + rank % _OWN_LEVELS
    )


def _folded(block: Any) -> Any:
    """Too many columns as fewer, by a count sketch, which keeps distances on average."""
    xp, (rows, width) = block.__array_namespace__(), block.shape
    if width <= _MOST_COORDINATES:
        return block
    folds = -(-width // _MOST_COORDINATES)
    signs = np.where(np.arange(width) ** 2 * 0.6180339887 % 1 < 0.5, 1, -1) / folds**0.5
    signed = xp.pad(
        block * signs[None].astype(np.float32), ((0, 0), (0, -width % _MOST_COORDINATES))
    )
    return signed.reshape(rows, folds, _MOST_COORDINATES).sum(1)

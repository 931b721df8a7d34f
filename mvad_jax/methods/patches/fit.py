"""Choosing the patches to remember: refine the photographs, then take a coreset of the rest."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from mvad_jax.methods.patches.model import Memory, PatchDistance, nearest
from mvad_jax.methods.refinement.consensus import Consensus, vote
from mvad_jax.methods.refinement.pseudo_labels import ANOMALY, NORMAL, UNLABELLED
from mvad_jax.methods.template import Trained, TrainingData
from mvad_jax.numerics.blocks import map_blocks
from mvad_jax.numerics.sampling import some_of
from mvad_jax.storable import storable

_MEMORY_PER_PATCH, _MOST_MEMORY = 48, 16_384
_CANDIDATES_PER_PLACE = 10
_ROUNDS, _RANDOM_ROUNDS = 8, 2
_GREED = 4
_WEIGHED_PHOTOS = 64


@dataclasses.dataclass(frozen=True)
class Settings:
    """As `mvad_jax.PatchDetector` describes them. An `anomaly_share` of 0 refines nothing."""

    memory: int | None = None
    anomaly_share: float | None = None
    rule: Consensus = Consensus(centre_vote=False, caution=0)
    method: PatchDistance = PatchDistance()


@storable
class Remembered(NamedTuple):
    """Which of the training photographs the memory is drawn from."""

    kept: np.ndarray
    anomaly_share: float


def fit(rng: np.random.Generator, data: TrainingData, settings: Settings) -> Trained:
    """Remember the patches of the photographs that are believed to be normal.

    Held-out photographs are among them, since none is ever compared with itself.
    """
    trained_on = len(data.cells.values)
    held_out = () if data.held_out is None else data.held_out.values
    album = _Album([*data.cells.values, *held_out], settings.method)
    labels = np.full(len(album.photos), UNLABELLED)
    labels[:trained_on] = UNLABELLED if data.labels is None else data.labels
    size = settings.memory or min(_MEMORY_PER_PATCH * album.patches_each, _MOST_MEMORY)

    kept, share = labels != ANOMALY, settings.anomaly_share
    if not kept.any():
        raise ValueError("no normal or unlabelled photograph is left to learn from")
    if share != 0:
        kept, share = _refined(rng, album, labels, size, settings)

    method, normal = settings.method, np.flatnonzero(kept)
    memory = album.memory(_coreset(rng, album, normal, size))
    some = album.stacked(some_of(rng, normal, _WEIGHED_PHOTOS))
    memory = memory._replace(weights=_weights(_distances(method, memory, some)))
    if (anomalous := np.flatnonzero(labels == ANOMALY)).size:
        memory = memory._replace(defects=_oddest(method, memory, album.stacked(anomalous)))
    return Trained(method, memory, details=Remembered(kept[:trained_on], float(share)))


class _Album:
    """Photographs whose patches are numbered in one sequence. It copies none of them."""

    def __init__(self, photos: Sequence[Any], method: PatchDistance) -> None:
        self.photos, (rows, columns, self.blocks, _) = photos, photos[0].shape
        self.patches_each = rows * columns
        self._fingerprints = np.stack([*map(method.fingerprint, photos)])
        marks: Any = self._fingerprints.astype(float)
        lengths = (marks**2).sum(1)
        gaps = method.gap((lengths[:, None] + lengths - 2 * marks @ marks.T).clip(0))
        self._usual_gap = np.float32(np.median(gaps))

    def stacked(self, photos: np.ndarray) -> np.ndarray:
        return np.stack([self.photos[at] for at in photos])

    def some_patches(self, rng: np.random.Generator, photos: np.ndarray, most: int) -> np.ndarray:
        numbers = photos[:, None] * self.patches_each + np.arange(self.patches_each)
        return some_of(rng, numbers.ravel(), most)

    def patches(self, numbers: np.ndarray) -> np.ndarray:
        found = np.empty((len(numbers), *self.photos[0].shape[2:]), np.float32)
        owners, places = np.divmod(numbers, self.patches_each)
        for owner in np.unique(owners):
            own = owners == owner
            found[own] = self.photos[owner].reshape(-1, *found.shape[1:])[places[own]]
        return found

    def memory(self, numbers: np.ndarray) -> Memory:
        """Of the patches with these numbers, which have a row for each block."""
        patches = np.stack([self.patches(own)[:, block] for block, own in enumerate(numbers)])
        owners = (numbers // self.patches_each).astype(np.int32)
        even = np.full(self.blocks, 1 / self.blocks, np.float32)
        arrays: Any = patches, owners, self._fingerprints, self._usual_gap, even
        return Memory(*arrays)


def _refined(
    rng: np.random.Generator, album: _Album, labels: np.ndarray, size: int, settings: Settings
) -> tuple[np.ndarray, float]:
    """SRR's vote. Each member remembers patches of its own part of the photographs."""
    method, trusted = settings.method, rng.permutation(np.flatnonzero(labels != ANOMALY))
    parts = np.array_split(trusted, max(min(settings.rule.members, len(trusted) // 2), 1))
    each = min(max(size // len(parts), 1), len(parts[-1]) * album.patches_each)
    scores = []
    for part in parts:
        memory = album.memory(np.tile(album.some_patches(rng, part, each), (album.blocks, 1)))
        batches = np.array_split(np.arange(len(labels)), -(-len(labels) // _WEIGHED_PHOTOS))
        found = np.concatenate([_distances(method, memory, album.stacked(b)) for b in batches])
        scores.append(method.summary(found @ _weights(found)))
    verdict = vote(settings.rule, np.array(scores), labels != ANOMALY, settings.anomaly_share)
    return np.asarray(verdict.kept) | (labels == NORMAL), float(verdict.anomaly_share)


def _coreset(rng: np.random.Generator, album: _Album, photos: np.ndarray, size: int) -> np.ndarray:
    """The numbers of patches that cover the rest, rare kinds too, as `(blocks, size)`.

    PatchCore takes the farthest patch, one at a time. Here each of a few rounds draws many, by a
    power of their distance, so that the work is matrix products.
    """
    numbers = album.some_patches(rng, photos, _CANDIDATES_PER_PLACE * size)
    if len(numbers) <= size or size < _ROUNDS:
        return np.tile(numbers[:size], (album.blocks, 1))
    candidates, blocks = album.patches(numbers), np.arange(album.blocks)[:, None]
    gaps = np.full((album.blocks, len(numbers)), np.inf, np.float32)
    chosen = np.zeros((album.blocks, 0), int)
    for done in range(_ROUNDS):
        merit: Any = rng.gumbel(size=gaps.shape)
        if done >= _RANDOM_ROUNDS:
            merit += _GREED * np.log(gaps + 1e-12)
        merit[blocks, chosen] = -np.inf
        new = np.argpartition(-merit, size // _ROUNDS, axis=1)[:, : size // _ROUNDS]
        chosen = np.hstack([chosen, new])
        if done + 1 < _ROUNDS:
            remembered = jax.device_put(candidates[new, blocks])
            gaps = np.minimum(gaps, map_blocks(_nearest, None, remembered, candidates).T)
    return numbers[chosen]


def _oddest(method: PatchDistance, memory: Memory, photos: np.ndarray) -> Any:
    heat = (_distances(method, memory, photos) @ memory.weights).reshape(len(photos), -1)
    patches = photos.reshape(*heat.shape, *photos.shape[3:])
    hottest = np.argsort(-heat, axis=1)[:, : method.peaks]
    return np.concatenate(patches[np.arange(len(photos))[:, None], hottest])


def _weights(distances: np.ndarray) -> Any:
    """They give every block the same say in a typical photograph's hottest patch, which gets 1."""
    peaks = np.median(distances.max((1, 2)), axis=0)
    return 1 / (len(peaks) * np.maximum(peaks, 1e-6))


def _distances(method: PatchDistance, memory: Memory, photos: np.ndarray) -> np.ndarray:
    return map_blocks(PatchDistance.distances, method, jax.device_put(memory), photos)


def _nearest(_: None, remembered: Any, patches: Any) -> Any:
    return nearest(patches, remembered)

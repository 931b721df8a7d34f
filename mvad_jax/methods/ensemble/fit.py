"""Fitting the ensemble around trained autoencoders: the distances, then one scale for all."""

import functools
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import PyTree

from mvad_jax.methods.ensemble.landmarks import Landmarks
from mvad_jax.methods.ensemble.marginals import Marginals
from mvad_jax.methods.ensemble.model import (
    LEAST_OFFSET,
    EnsembleParams,
    Scale,
    Space,
    TableEnsemble,
)
from mvad_jax.methods.one_class import NeighborDistance, fit_classifier
from mvad_jax.methods.template import Cells, Trained, TrainingData
from mvad_jax.numerics.blocks import map_blocks, map_on_host, take_rows
from mvad_jax.numerics.sampling import new_key


class _Recipe(NamedTuple):
    spaces: tuple[Space, ...]
    landmarks: tuple[dict[str, float] | None, ...]
    """How each space's landmarks are fitted. None searches all rows for the nearest instead."""
    shares: tuple[float, ...]
    """The weights of the autoencoders, of rarity, and of each space."""


_CONTAMINATED = _Recipe(
    (Space(size=0, rank=1, rarity=0), Space(size=1, rank=1, rarity=1)),
    ({"whitening": 0, "trusted": 0.8}, {"whitening": 0.98, "trusted": 0.7}),
    shares=(1, 0.25, 1.3, 1),
)
_CLEAN = _Recipe((Space(size=1, rank=1, rarity=0.2),), (None,), shares=(1, 0, 3))
_NEIGHBORS = NeighborDistance(neighbors=8, sample_size=None, to_blend=True)
_SAMPLE_ROWS = 10_000
_SCALE_ROWS = 2048
_FEW_STORED, _STORED = 512, 2048
_WIDEST_SHARED = 256  # A wider table has programs of its own anyway.


def fit_around(
    rng: np.random.Generator, data: TrainingData, networks: Trained, clean: bool
) -> Trained:
    """The error of DERM's `networks`, rarity and distances to ordinary rows, on one scale.

    With `clean`, every row is trusted.
    """
    cells, (spaces, landmarks, shares) = data.cells, _CLEAN if clean else _CONTAMINATED
    chosen = rng.choice(len(cells.values), min(len(cells.values), _SAMPLE_ROWS), replace=False)
    sample = Cells(cells.values[chosen], cells.observed[chosen])
    marginals = Marginals.fit(*sample)
    if not marginals.rarities.any():  # No value repeats, so rarity would only take time.
        spaces = tuple(space._replace(rarity=0) for space in spaces)
    method = TableEnsemble(networks.method, spaces, _NEIGHBORS)
    values = _without_gaps(method, networks.params, sample)
    readings = map_on_host(marginals.read, values, sample.observed)
    used = float(np.mean(sample.observed.any(0)))
    references = tuple(
        Landmarks.fit(rng, space.rows(readings), used=used, **own)
        if own
        else _stored(rng, space.rows(readings))
        for space, own in zip(spaces, landmarks, strict=True)
    )
    with_scale = functools.partial(EnsembleParams, networks.params, marginals, references)
    some, readings = take_rows((sample, readings), slice(_SCALE_ROWS))

    def scored(part: int) -> np.ndarray:
        """It takes a pass of the whole scorer, so the parts that NumPy can find are found there."""
        logs = data.score(method, with_scale(Scale.of_one(part, len(shares))), some)
        return (np.exp(logs, dtype=float) - LEAST_OFFSET).clip(0)

    distances = (
        own.distance(space.rows(readings)) if isinstance(own, Landmarks) else scored(part)
        for part, (space, own) in enumerate(zip(spaces, references, strict=True), 2)
    )
    parts = np.column_stack([scored(0), method.rarity(readings), *distances])
    params = with_scale(Scale.fit(parts, np.array(shares)))
    if clean and data.held_out is not None:
        params = _with_held_out(rng, method, params, data.held_out)
    return Trained(method, params, networks.history)


def _with_held_out(
    rng: np.random.Generator, method: TableEnsemble, params: EnsembleParams, cells: Cells
) -> EnsembleParams:
    """They serve as neighbours too. None is its own, so the false-alarm rate still holds."""
    (space,), (stored,) = method.spaces, params.references
    rows = np.asarray(stored.rows)[np.asarray(stored.filled)]
    if len(rows) + len(cells.values) > _SAMPLE_ROWS:
        return params
    values = _without_gaps(method, params.autoencoders, cells)
    rows = np.concatenate([rows, space.rows(params.marginals.read(values, cells.observed))])
    return params._replace(references=(_stored(rng, rows),))


def _without_gaps(method: TableEnsemble, autoencoders: PyTree, cells: Cells) -> Any:
    if cells.observed[:, cells.observed.any(0)].all():
        return cells.values
    return map_blocks(TableEnsemble.filled, method, autoencoders, cells)


def _stored(rng: np.random.Generator, rows: np.ndarray) -> PyTree:
    """With empty places up to one of a few counts, which share a scorer."""
    step = _FEW_STORED if len(rows) <= _STORED else _STORED
    spare = 0, -len(rows) % step if rows.shape[1] <= _WIDEST_SHARED else 0
    weights = np.pad(np.ones(len(rows), np.float32), spare)
    return fit_classifier(_NEIGHBORS, new_key(rng), np.pad(rows, (spare, (0, 0))), weights)

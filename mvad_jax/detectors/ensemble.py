"""The detector that `AutoDetector` picks for a table without labels."""

import dataclasses
import functools
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.detectors.derm import DERM
from mvad_jax.detectors.network import NetworkDetector
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.scorer import score_parts
from mvad_jax.methods.ensemble.flags import ensemble_cut, has_outlying_rows
from mvad_jax.methods.ensemble.landmarks import Landmarks
from mvad_jax.methods.ensemble.marginals import Marginals
from mvad_jax.methods.ensemble.model import EnsembleParams, Scale, Space, TableEnsemble
from mvad_jax.methods.one_class import NeighborDistance, fit_classifier
from mvad_jax.methods.one_class.preparation import new_key
from mvad_jax.methods.template import Cells, Trained
from mvad_jax.numerics.blocks import in_blocks
from mvad_jax.storable import storable
from mvad_jax.training import Training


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


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class Ensemble(NetworkDetector):
    """DERM's error, rarity and distances to ordinary rows. Rows declared clean are all trusted."""

    most_training_rows: ClassVar[float] = 64_000  # As many as DERM's steps can see.

    def _train(
        self, rng: np.random.Generator, cells: Cells, **known: np.ndarray
    ) -> Training[Trained]:
        spaces, landmarks, shares = _CLEAN if self.contamination == 0 else _CONTAMINATED
        derm: Any = yield from DERM()._train(rng, cells)
        chosen = rng.choice(len(cells.values), min(len(cells.values), _SAMPLE_ROWS), replace=False)
        sample = Cells(cells.values[chosen], cells.observed[chosen])
        marginals = Marginals.fit(*sample)
        if not marginals.rarities.any():  # No value repeats, so rarity would only take time.
            spaces = tuple(space._replace(rarity=0) for space in spaces)
        method = TableEnsemble(derm.method, spaces, _NEIGHBORS)
        values = _without_gaps(method, derm.params, sample)
        readings = marginals.read(values, sample.observed)
        references = tuple(
            Landmarks.fit(rng, space.rows(readings), **fit)
            if fit
            else _stored(rng, space.rows(readings))
            for space, fit in zip(spaces, landmarks, strict=True)
        )
        params = functools.partial(EnsembleParams, derm.params, marginals, references)
        features = np.where(sample.observed, sample.values, np.nan)[:_SCALE_ROWS]

        # Each part is read through the final scorer, so that nothing more is compiled.
        alone = (params(Scale.of_one(part, len(shares))) for part in range(len(shares)))
        logs = [score_parts(method, probe, features, {})[:, 0] for probe in alone]
        scale = Scale.fit(np.exp(np.stack(logs, 1), dtype=float), np.array(shares))
        details = {"outlying_rows": has_outlying_rows(rng, values)}
        return Trained(method, params(scale), derm.history, details)

    def _with_held_out(self, rng: np.random.Generator, trained: Trained, cells: Any) -> Trained:
        """They serve as neighbours too. None is its own, so the false-alarm rate still holds."""
        method: Any = trained.method
        params, (space,), (stored,) = trained.params, method.spaces, trained.params.references
        rows = np.asarray(stored.rows)[np.asarray(stored.filled)]
        if len(rows) + len(cells.values) > _SAMPLE_ROWS:
            return trained
        values = _without_gaps(method, params.autoencoders, cells)
        rows = np.concatenate([rows, space.rows(params.marginals.read(values, cells.observed))])
        return dataclasses.replace(
            trained, params=params._replace(references=(_stored(rng, rows),))
        )

    def _automatic_cut(self, fitted: Fitted) -> float:
        return ensemble_cut(
            fitted.typical_scores, fitted.trained.details["outlying_rows"], fitted.rows
        )


_filled = jax.jit(TableEnsemble.filled, static_argnums=0)


def _without_gaps(method: TableEnsemble, autoencoders: PyTree, cells: Cells) -> Any:
    if cells.observed.all():
        return cells.values
    return in_blocks(functools.partial(_filled, method, autoencoders), cells)


def _stored(rng: np.random.Generator, rows: np.ndarray) -> PyTree:
    return fit_classifier(_NEIGHBORS, new_key(rng), rows, np.ones(len(rows), np.float32))

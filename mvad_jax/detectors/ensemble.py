"""The detector that `AutoDetector` picks for a table without labels."""

import dataclasses
import functools
from typing import ClassVar, NamedTuple

import jax
import numpy as np

from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.derm import DERM
from mvad_jax.detectors.fitted import Fitted, Trained
from mvad_jax.detectors.scoring import in_blocks, score_parts
from mvad_jax.methods.base import Cells
from mvad_jax.methods.ensemble.flags import ensemble_cut, has_outlying_rows
from mvad_jax.methods.ensemble.landmarks import Landmarks
from mvad_jax.methods.ensemble.marginals import Marginals
from mvad_jax.methods.ensemble.scoring import EnsembleParams, Scale, Space, TableEnsemble
from mvad_jax.methods.one_class import NeighborDistance, fit_classifier
from mvad_jax.methods.preparation import new_key
from mvad_jax.storable import storable


class _Part(NamedTuple):
    share: float
    """Its weight in the score, where the autoencoders' is 1."""
    space: Space
    landmarks: dict[str, float] | None
    """How its landmarks are fitted. None searches all rows for the nearest instead."""


_CONTAMINATED = (
    _Part(1.3, Space(0, 1, 0), {"whitening": 0, "trusted": 0.8}),
    _Part(1.0, Space(1, 1, 1), {"whitening": 0.98, "trusted": 0.7}),
)
_CLEAN = (_Part(4.0, Space(1, 1, 0.25), None),)
_RARITY_SHARE = 0.25

_SAMPLE_ROWS = 10_000
_SCALE_ROWS = 2048


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class Ensemble(Detector):
    """DERM's error, rarity and distances to ordinary rows. Rows declared clean are all trusted."""

    most_training_rows: ClassVar[float] = 64_000  # As many as DERM's steps can see.

    def _train(self, rng: np.random.Generator, cells: Cells, **known: np.ndarray) -> Trained:
        parts: tuple[_Part, ...] = _CLEAN if self.contamination == 0 else _CONTAMINATED
        derm = DERM(progress=self.progress)._train(rng, cells)
        chosen = rng.choice(len(cells.values), min(len(cells.values), _SAMPLE_ROWS), replace=False)
        values, observed = sample = Cells(cells.values[chosen], cells.observed[chosen])
        marginals = Marginals.fit(values, observed)
        if not marginals.rarities.any():  # No value repeats, so rarity would only take time.
            parts = tuple(part._replace(space=part.space._replace(rarity=0)) for part in parts)
        method = TableEnsemble(
            derm.method,  # type: ignore[arg-type]
            tuple(part.space for part in parts),
            NeighborDistance(neighbors=3, sample_size=None),
        )
        if not observed.all():
            values = in_blocks(functools.partial(_filled, method, derm.params), sample)
        readings = marginals.read(values, observed)

        def references(part: _Part) -> object:
            rows = part.space.rows(readings)
            if part.landmarks:
                return Landmarks.fit(rng, rows, **part.landmarks)
            return fit_classifier(
                method.neighbors, new_key(rng), rows, np.ones(len(rows), np.float32)
            )

        params = EnsembleParams(derm.params, marginals, tuple(map(references, parts)), None)  # type: ignore[arg-type]
        features = np.where(observed, sample.values, np.nan)[:_SCALE_ROWS]
        shares = np.array([1.0, _RARITY_SHARE, *(part.share for part in parts)])
        scale = Scale.fit(_part_scores(method, params, features), shares)
        details = {"outlying_rows": has_outlying_rows(rng, values)}
        return Trained(method, params._replace(scale=scale), derm.history, details)

    def _automatic_cut(self, fitted: Fitted) -> float:
        return ensemble_cut(fitted.scores, fitted.trained.details["outlying_rows"])


_filled = jax.jit(TableEnsemble.filled, static_argnums=0)


def _part_scores(method: TableEnsemble, params: EnsembleParams, features: np.ndarray) -> np.ndarray:
    """Each part on its own, read through the final scorer so that nothing more is compiled."""
    count = 2 + len(method.spaces)
    offsets, logs = np.full(count, 1e-6, np.float32), []
    for alone in np.eye(count, dtype=np.float32):
        probe = params._replace(scale=Scale._make((offsets, alone, np.float32(0))))
        logs.append(score_parts(method, probe, features, {})[:, 0])
    return np.exp(np.stack(logs, 1), dtype=float)

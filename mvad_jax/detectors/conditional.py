"""What a VAE gains when each training row comes with a known condition."""

import dataclasses
from typing import Any, Self

import numpy as np

from mvad_jax.data.encoders.conditions import Conditions
from mvad_jax.detectors.autoencoding import run_method
from mvad_jax.detectors.settings import UNSET, number, setting
from mvad_jax.detectors.variational import VariationalDetector
from mvad_jax.fitting.scorer import Context
from mvad_jax.fitting.task import Task
from mvad_jax.methods.template import Cells, Trained
from mvad_jax.methods.vae.fit import fit_profiles
from mvad_jax.methods.vae.model import VariationalAutoencoder
from mvad_jax.training import Training

_SHARE = number("a number from 0 to 1", lambda v: 0 <= v <= 1)
_PROBE_ROWS, _PROBE_ROWS_EACH = 2048, 8


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class ConditionalDetector(VariationalDetector):
    """Every call that takes rows also takes `condition=`: one value for all, or one for each.

    A row with no condition is scored under the known condition that explains it best.

    Args:
        contrast: From 0 to 1, how far a row's loss is measured against its losses under the other
            conditions. Unset, it is 0 for tables; for images it follows how well the model
            tells the training conditions apart.
    """

    contrast: float | None = setting(None, _SHARE | UNSET)

    def fit(self, X: Any, y: Any = None, *, condition: Any = None) -> Self:
        """Learn what is normal under each condition. `y` is ignored."""
        return self._fit(self._task(X, condition))

    @property
    def conditions_(self) -> list[Any]:
        """The conditions seen in training. `score_fn` takes a row's place in this list."""
        details = self._fitted.trained.details
        return list(details["conditions"].values) if details else []

    def likeliest_condition(self, X: Any) -> np.ndarray:
        """The known condition that explains each row best."""
        values = self._conditions.values
        mixed = len(set(map(type, values))) > 1
        places = self._run(VariationalAutoencoder.likeliest, self.encode(X), {})
        return np.array(values, object if mixed else None)[places]

    @property
    def _conditions(self) -> Conditions:
        if not self.conditions_:
            raise ValueError(f"this {type(self).__name__} was fitted without a condition")
        return self._fitted.trained.details["conditions"]

    def _task(self, X: Any, condition: Any = None) -> Task:
        source = self._read(X)
        if condition is None:
            return Task(source)
        conditions = Conditions.fit(condition, len(source))
        known = {"condition": conditions.encode(condition, len(source))}
        return Task(source, known, known, {"conditions": conditions})

    def _train(self, rng: np.random.Generator, cells: Cells, **known: Any) -> Training[Trained]:
        trained = yield from super()._train(rng, cells, **known)
        if "condition" not in known:
            return trained
        contrast = self._contrast(rng, trained, cells, known["condition"])
        return dataclasses.replace(trained, params=trained.params | contrast)

    def _context(self, rows: int, condition: Any = None, **given: Any) -> Context:
        context = super()._context(rows, **given)
        if condition is None:
            return context
        return context | {"condition": self._conditions.encode(condition, rows)}

    def _calibration_candidates(self, rows: int, known: Context) -> np.ndarray:
        """Each condition keeps at least one row to train on."""
        if not known:
            return np.arange(rows)
        return np.delete(np.arange(rows), np.unique(known["condition"], return_index=True)[1])

    def _contrast(
        self, rng: np.random.Generator, trained: Trained, cells: Cells, condition: np.ndarray
    ) -> dict[str, Any]:
        """The parameters of a contrasted score, or none for the plain loss."""
        unset = self.contrast is None
        if self.contrast == 0 or not condition.any() or (unset and cells.values.ndim == 2):
            return {}
        counts = np.bincount(condition)
        each = max(_PROBE_ROWS // len(counts), _PROBE_ROWS_EACH)
        by_condition = np.split(np.argsort(condition, kind="stable"), counts.cumsum()[:-1])
        rows = np.concatenate([rng.permutation(group)[:each] for group in by_condition])
        probe, condition = Cells(cells.values[rows], cells.observed[rows]), condition[rows]
        terms = run_method(VariationalAutoencoder.terms, trained.method, trained.params, probe)
        # Conditions that the images do not reveal would only add noise to a contrast.
        chance = np.bincount(condition).max() / len(condition)
        lead = (np.mean(terms.sum(2).argmin(1) == condition) - chance) / (1 - chance)
        contrast = np.array(max(0.0, lead) ** 2 if unset else self.contrast, np.float32)
        return {"contrast": contrast, "profiles": fit_profiles(terms, condition)}

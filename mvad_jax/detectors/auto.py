"""The detector to use when there is no reason to pick another."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

import mvad_jax
from mvad_jax.data.encoders.encoder import Encoder, Source
from mvad_jax.data.encoders.views import Views, read_training_views
from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.ensemble import Ensemble
from mvad_jax.detectors.multiview import COLUMN_GROUPS
from mvad_jax.detectors.network import NetworkDetector
from mvad_jax.detectors.settings import UNSET, setting
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.scorer import Context
from mvad_jax.fitting.task import Task
from mvad_jax.storable import storable
from mvad_jax.training import Training

if TYPE_CHECKING:
    import pandas as pd

_MOST_VIEWS = 8


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class AutoDetector(NetworkDetector):
    """Picks a method by what it is given: a table, views, images, labels or conditions.

    `choice_` says what it picked, and `chosen_` is that detector. What only that one offers, such
    as `diagnose` or `residual_map`, can be called here too.

    Args:
        views: The columns of one table that make up each view, as `{name: [columns]}`.
    """

    input_kinds: ClassVar[tuple[str, ...]] = ("table", "views", "images")

    views: Mapping[Any, Sequence[Any]] | None = setting(None, COLUMN_GROUPS | UNSET)

    def fit(self, X: Any, y: Any = None, *, labels: Any = None, condition: Any = None) -> Self:
        """Learn what is normal. `y` is ignored.

        `labels` holds 1 for a known anomaly, 0 for a known normal row, and -1 or nothing for the
        rest; or it names the column that does. `condition` is each row's known class.
        """
        return self._fit(self._task(X, labels, condition))

    @property
    def choice_(self) -> str:
        """What was picked, and why."""
        return self._fitted.trained.details["choice"]

    @property
    def chosen_(self) -> Detector:
        """The fitted detector that does the work."""
        chosen = dataclasses.replace(self._fitted.trained.details["chosen"], devices=self.devices)
        chosen._state = self._fitted
        return chosen

    def explain(self, X: Any, top: int = 3, **given: Any) -> "pd.DataFrame":
        return self.chosen_.explain(X, top, **given)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or hasattr(type(self), name):
            return object.__getattribute__(self, name)  # Raises the original error again.
        return getattr(self.chosen_, name)

    def _task(self, X: Any, labels: Any = None, condition: Any = None) -> Task:
        data = X if isinstance(labels, str) and self.views is None else self._read(X)
        offered = {"labels": labels, "condition": condition}
        known = {name: value for name, value in offered.items() if value is not None}
        return self._choose(data, known)[0]._task(data, **known)

    def _fitting(self, task: Task) -> Training[None]:
        chosen, choice = self._choose(task.source, task.known)
        yield from chosen._fitting(task)
        fitted = chosen._fitted
        unfitted = dataclasses.replace(chosen, devices=None)
        details = fitted.trained.details | {"chosen": unfitted, "choice": choice}
        trained = dataclasses.replace(fitted.trained, details=details)
        self._state = dataclasses.replace(fitted, trained=trained)

    def _choose(self, data: Any, known: Collection[str]) -> tuple[Detector, str]:
        kind, choice = self._best_kind(data, "labels" in known, "condition" in known)
        shared = kind().get_params(deep=False)
        return kind(**{k: v for k, v in self.get_params(deep=False).items() if k in shared}), choice

    def _best_kind(
        self, data: Any, labelled: bool, conditioned: bool
    ) -> tuple[type[Detector], str]:
        views, clean = isinstance(data, Views), self.contamination == 0
        if views + labelled + conditioned > 1:
            raise ValueError("no one method takes two of views, labels and a condition; give one")
        if labelled:
            return mvad_jax.SPADE, "SPADE, because some rows are labelled"
        if conditioned:
            return mvad_jax.DCVAE, "DCVAE, because each row has a condition"
        if views and clean:
            return mvad_jax.MultiVAE, "MultiVAE, for several views of clean rows"
        if views:
            return mvad_jax.CGAE, "CGAE, for several views that may hold anomalies"
        if isinstance(data, np.ndarray):
            return mvad_jax.RDA, "RDA, for images"
        if clean:
            return Ensemble, "nearest neighbours and DERM, for a table of clean rows"
        return Ensemble, "DERM and distances to ordinary rows, for a table that may hold anomalies"

    def _typed(self, X: Any) -> Source:
        if self.views is None and not _looks_like_views(X):
            return super()._typed(X)
        return read_training_views(X, self.views, self.column_types)

    def _fit_encoder(self, source: Any) -> Encoder:
        return self._choose(source, ())[0]._fit_encoder(source)

    def _context(self, rows: int, **given: Any) -> Context:
        return self.chosen_._context(rows, **given) if given else {}

    def _automatic_cut(self, fitted: Fitted) -> float:
        return self.chosen_._automatic_cut(fitted)


def _looks_like_views(data: Any) -> bool:
    """A dict of tables, or a list of tables that could not be a stack of images."""
    if isinstance(data, Mapping):
        return any(len(getattr(part, "shape", ())) == 2 for part in data.values())
    if not isinstance(data, list | tuple):
        return isinstance(data, Views)
    shapes: list[Any] = [getattr(part, "shape", ()) for part in data]
    if not any(len(shape) == 2 for shape in shapes):
        return False
    tall = len(shapes[0]) == 2 and shapes[0][0] > 4 * shapes[0][1]
    return len(data) <= _MOST_VIEWS or tall or not isinstance(data[0], np.ndarray)

"""Which rows steer training under each aggregation, and how that changes as training goes on."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mvad_jax.data.labels import read_labels
from mvad_jax.detectors.derm import DERM
from mvad_jax.methods.aggregation import Aggregation, resolve_aggregation
from mvad_jax.training import tilted

_GROUPS = {0: "normal", 1: "anomalous", -1: "unlabelled"}
_OWN_SETTINGS = {"aggregation", "t", "track_weights"}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class GradientAnalysis:
    """The result of `gradient_analysis`. A weight of 1 is an average row's.

    Attributes:
        detectors: The fitted `DERM` of each run, by a name such as "TERM, t=-1".
        groups: "normal", "anomalous" or "unlabelled" for each row.
    """

    detectors: dict[str, DERM]
    groups: np.ndarray

    @property
    def course(self) -> pd.DataFrame:
        """One line for each run, group and epoch.

        The columns are run, aggregation, t, group, epoch, rows, the weights' mean, q25, median and
        q75, and the group's share of all weight.
        """
        parts = []
        for run, detector in self.detectors.items():
            for group in (name for name in _GROUPS.values() if name in self.groups):
                weights = detector.history_["weights"][:, self.groups == group]
                q25, median, q75 = np.quantile(weights, [0.25, 0.5, 0.75], axis=1)
                columns = {
                    "group": group,
                    "epoch": np.arange(len(weights)) + 1,
                    "rows": weights.shape[1],
                    "mean": weights.mean(1),
                    "q25": q25,
                    "median": median,
                    "q75": q75,
                    "share": weights.sum(1) / len(self.groups),
                }
                parts.append(pd.DataFrame({"run": run} | _described(detector) | columns))
        return pd.concat(parts, ignore_index=True)

    @property
    def summary(self) -> pd.DataFrame:
        """The lines of `course` for the last epoch."""
        course = self.course
        return course[course["epoch"] == course["epoch"].max()].reset_index(drop=True)

    def by_row(self, epoch: int | None = None) -> pd.DataFrame:
        """Each row's weight in each run after `epoch`, counted from 1, or else after the last.

        The columns are run, aggregation, t, row, group and weight.
        """
        parts = []
        for run, detector in self.detectors.items():
            weights = detector.history_["weights"]
            if epoch is not None and epoch not in range(1, len(weights) + 1):
                raise ValueError(f"epoch must be from 1 to {len(weights)}, not {epoch!r}")
            columns = {
                "row": np.arange(len(self.groups)),
                "group": self.groups,
                "weight": weights[int(epoch or len(weights)) - 1],
            }
            parts.append(pd.DataFrame({"run": run} | _described(detector) | columns))
        return pd.concat(parts, ignore_index=True)

    def __repr__(self) -> str:
        return self.summary.drop(columns=["aggregation", "t"]).round(3).to_string(index=False)


def gradient_analysis(
    X: Any,
    labels: Any = None,
    aggregations: Iterable[Aggregation | tuple[Aggregation, float]] = ("derm", "term", "erm"),
    **settings: Any,
) -> GradientAnalysis:
    """Train a `DERM` under each aggregation, and record every row's gradient weight by epoch.

    Args:
        X: A table, as for `DERM.fit`.
        labels: 1 for an anomaly, 0 for a normal row, -1 or missing for the rest. They only group
            the weights: training never sees them.
        aggregations: Each is "derm", "term", "erm" or a JAX function of the losses, alone or in a
            pair with its `t`, such as `("term", -10)`.
        settings: Any other settings of `DERM`. All runs share them, and the seed.
    """
    detectors = _detectors(aggregations, settings)
    source = next(iter(detectors.values())).read(X)
    codes = np.full(len(source), -1) if labels is None else read_labels(labels, len(source))
    groups = np.select([codes == code for code in _GROUPS], list(_GROUPS.values()), "")
    return GradientAnalysis({run: d.fit(source) for run, d in detectors.items()}, groups)


def _detectors(aggregations: Any, settings: dict[str, Any]) -> dict[str, DERM]:
    """Every run, checked before the first one trains."""
    if taken := sorted(_OWN_SETTINGS & settings.keys()):
        raise ValueError(
            f"{taken[0]} is set for each run; pass aggregations=[('term', -1), 'derm'], for example"
        )
    if settings.get("contamination") == 0:
        raise ValueError("contamination=0 holds rows out of training, and those have no weight")
    shared = DERM(track_weights=True).set_params(**settings)
    if shared.random_state is None:
        shared.random_state = int(np.random.default_rng().integers(2**32))
    detectors = {}
    alone = isinstance(aggregations, str) or callable(aggregations)
    for choice in [aggregations] if alone else aggregations:
        paired = isinstance(choice, tuple | list) and len(choice) == 2
        aggregation, t = choice if paired else (choice, None)
        detector = dataclasses.replace(shared, aggregation=aggregation, t=t)
        detector.check_settings()
        name, t = _described(detector).values()
        run = name if math.isnan(t) else f"{name}, t={t:g}"
        if run in detectors:
            raise ValueError(f"two aggregations are both called {run!r}")
        detectors[run] = detector
    if not detectors:
        raise ValueError("aggregations is empty; name at least one, such as 'derm'")
    return detectors


def _described(detector: DERM) -> dict[str, Any]:
    """The aggregation's name, and its `t` if it takes one."""
    given = detector.aggregation
    aggregate, t = resolve_aggregation(given, detector.t)
    function = getattr(given, "func", given)
    name = given.upper() if isinstance(given, str) else getattr(function, "__name__", "custom")
    bound = getattr(tilted(aggregate, {"t": t}), "keywords", {})
    return {"aggregation": name, "t": bound.get("t", math.nan)}

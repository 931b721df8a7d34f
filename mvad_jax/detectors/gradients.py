"""Which rows steer training under each aggregation, and how that changes as training goes on."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mvad_jax.data.labels import read_labels
from mvad_jax.detectors.base import fit_all
from mvad_jax.detectors.derm import DERM
from mvad_jax.methods.aggregation import Aggregation, resolve_aggregation
from mvad_jax.training import tilted

_GROUPS = {0: "normal", 1: "anomalous", -1: "unlabelled"}
_OWN_SETTINGS = {"aggregation", "t", "track_weights"}
_RECORDED = ("weights", "gradient_norms")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class GradientAnalysis:
    """The result of `gradient_analysis`. A weight of 1 is that of an average row in its batch.

    Attributes:
        fits: The fitted `DERM` of each run and seed, by a pair such as `("TERM, t=-1", 0)`.
        groups: "normal", "anomalous" or "unlabelled" for each row.
    """

    fits: dict[tuple[str, int], DERM]
    groups: np.ndarray

    @property
    def detectors(self) -> dict[str, DERM]:
        """The fitted `DERM` of each run, under the first seed."""
        _, first = next(iter(self.fits))
        return {run: fit for (run, seed), fit in self.fits.items() if seed == first}

    @property
    def course(self) -> pd.DataFrame:
        """One line for each run, seed, group and epoch, on the rows trained on so far.

        The columns are run, aggregation, t, seed, group, epoch, rows, the weights' mean, q25,
        median and q75, the group's share of all weight, its mean gradient_norm, and its pull:
        its share of all weight times gradient norm.
        """
        parts = []
        for key, detector in self.fits.items():
            weights, norms = (pd.DataFrame(detector.history_[name]) for name in _RECORDED)
            pulls = weights * norms
            for group in (name for name in _GROUPS.values() if name in self.groups):
                rows = self.groups == group
                own = weights.loc[:, rows]
                q25, median, q75 = own.quantile([0.25, 0.5, 0.75], axis=1).to_numpy()
                columns = {
                    "group": group,
                    "epoch": np.arange(len(own)) + 1,
                    "rows": own.count(axis=1),
                    "mean": own.mean(axis=1),
                    "q25": q25,
                    "median": median,
                    "q75": q75,
                    "share": own.sum(axis=1) / weights.sum(axis=1),
                    "gradient_norm": norms.loc[:, rows].mean(axis=1),
                    "pull": pulls.loc[:, rows].sum(axis=1) / pulls.sum(axis=1),
                }
                parts.append(self._frame(key, columns))
        return pd.concat(parts, ignore_index=True)

    @property
    def summary(self) -> pd.DataFrame:
        """The lines of `course` for each fit's last epoch."""
        course = self.course
        last = course.groupby(["run", "seed"])["epoch"].transform("max")
        return course[course["epoch"] == last].reset_index(drop=True)

    def by_row(self, epoch: int | None = None) -> pd.DataFrame:
        """Each row in each run during `epoch`, counted from 1, or else during the last.

        The columns are run, aggregation, t, seed, row, group, weight and gradient_norm. The last
        two are NaN for a row that training has not yet reached.
        """
        parts = []
        for key, detector in self.fits.items():
            weights, norms = (detector.history_[name] for name in _RECORDED)
            if epoch is not None and epoch not in range(1, len(weights) + 1):
                raise ValueError(f"epoch must be from 1 to {len(weights)}, not {epoch!r}")
            at = int(epoch or len(weights)) - 1
            columns = {
                "row": np.arange(len(self.groups)),
                "group": self.groups,
                "weight": weights[at],
                "gradient_norm": norms[at],
            }
            parts.append(self._frame(key, columns))
        return pd.concat(parts, ignore_index=True)

    def _frame(self, key: tuple[str, int], columns: dict[str, Any]) -> pd.DataFrame:
        run, seed = key
        return pd.DataFrame({"run": run, **_described(self.fits[key]), "seed": seed, **columns})

    def __repr__(self) -> str:
        shown = self.summary.drop(columns=["aggregation", "t", "q25", "q75"])
        return shown.round(3).to_string(index=False)


def gradient_analysis(
    X: Any,
    labels: Any = None,
    aggregations: Iterable[Aggregation | tuple[Aggregation, float]] = ("derm", "term", "erm"),
    *,
    seeds: Iterable[int] | None = None,
    detector: DERM | None = None,
    **settings: Any,
) -> GradientAnalysis:
    """Train a `DERM` under each aggregation, and record every row's weight and gradient norm.

    Args:
        X: The rows, as for `DERM.fit`.
        labels: 1 for an anomaly, 0 for a normal row, -1 or missing for the rest. They only group
            the weights: training never sees them.
        aggregations: Each is "derm", "term", "erm" or a JAX function of the losses, alone or in a
            pair with its `t`, such as `("term", -10)`.
        seeds: Each run is made under all of these, in one `vmap`. Unset, under `random_state`.
        detector: The settings to start from, such as `DERM.published()`.
        settings: Any other settings of `DERM`. All runs share them.
    """
    shared = _shared(DERM() if detector is None else detector, settings)
    chosen = _seeds(seeds, shared.random_state)
    fits = {
        (run, seed): own.copy(random_state=seed)
        for run, own in _runs(aggregations, shared).items()
        for seed in chosen
    }
    source = shared.read(X)
    codes = np.full(len(source), -1) if labels is None else read_labels(labels, len(source))
    groups = np.select([codes == code for code in _GROUPS], list(_GROUPS.values()), "")
    for failure in fit_all(list(fits.values()), source).values():
        raise failure
    return GradientAnalysis(fits, groups)


def _shared(detector: DERM, settings: dict[str, Any]) -> DERM:
    if not isinstance(detector, DERM):
        raise ValueError(f"detector must be a DERM, such as DERM.published(), not {detector!r}")
    if taken := sorted(_OWN_SETTINGS & settings.keys()):
        raise ValueError(
            f"{taken[0]} is set for each run; pass aggregations=[('term', -1), 'derm'], for example"
        )
    shared = detector.copy(track_weights=True, **settings)
    if shared.contamination == 0:
        raise ValueError("contamination=0 holds rows out of training, and those have no weight")
    return shared


def _seeds(seeds: Iterable[int] | None, own: int | None) -> list[int]:
    if seeds is None:
        return [int(np.random.default_rng().integers(2**32)) if own is None else own]
    chosen = list(seeds) if isinstance(seeds, Iterable) else []
    if not chosen or None in chosen:
        raise ValueError(f"seeds must be a list of seeds, such as range(5), not {seeds!r}")
    return chosen


def _runs(aggregations: Any, shared: DERM) -> dict[str, DERM]:
    """Every run by its name, checked before the first one trains."""
    detectors = {}
    alone = isinstance(aggregations, str) or callable(aggregations)
    for choice in [aggregations] if alone else aggregations:
        paired = isinstance(choice, tuple | list) and len(choice) == 2
        aggregation, t = choice if paired else (choice, None)
        detector = shared.copy(aggregation=aggregation, t=t)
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

"""Scored rows with their reasons, ready to print or to write."""

import dataclasses
import functools
import itertools
from typing import Any

import numpy as np
import pyarrow as pa

from mvad_jax.data.table import Table
from mvad_jax.detectors.base import Detector
from mvad_jax.report.wording import Cause, causes_in

ADDED_COLUMNS = ("anomaly_score", "is_anomaly", "p_value", "reason")

_ALWAYS_EXPLAINED = 100
_SECOND_REASON_SHARE = 0.2


@dataclasses.dataclass(frozen=True)
class Ranking:
    """The flagged rows and the highest others have a reason; ordinary rows need none."""

    scores: np.ndarray
    flagged: np.ndarray
    p_values: np.ndarray
    causes: dict[int, list[Cause]]
    """By row, from the highest score down."""

    @functools.cached_property
    def reasons(self) -> dict[int, str]:
        """The causes in words."""
        return {row: ". ".join(map(str, causes)) for row, causes in self.causes.items()}

    def top(self, count: int) -> np.ndarray:
        """The rows with the highest scores, highest first."""
        return np.fromiter(itertools.islice(self.causes, count), int)

    def beside(self, table: Table) -> Table:
        """The table with four more columns. It keeps any of its own that have their names."""
        reasons = np.full(len(self.scores), "", object)
        reasons[list(self.reasons)] = list(self.reasons.values())
        added = [
            self.scores.astype(np.float32),
            self.flagged.astype(np.int8),
            self.p_values.astype(np.float32),
            reasons,
        ]
        names = list(table.names)
        for name in ADDED_COLUMNS:
            while name in names:
                name = f"mvad_{name}"
            names.append(name)
        return Table(
            names, [*table.columns, *map(pa.array, added[:3]), pa.array(reasons, pa.string())]
        )


def rank(detector: Detector, source: Any, scores: np.ndarray, top: int, **given: Any) -> Ranking:
    """`source` is what the detector's encoder read, and `given` is as for scoring it."""
    flagged = scores > detector.threshold_
    rows = np.argsort(-scores, kind="stable")[: max(flagged.sum(), top, _ALWAYS_EXPLAINED)]
    causes: dict[int, list[Cause]] = {}
    for at, cause in causes_in(detector.explain(source[rows], top=2, **given_for(rows, given))):
        named = causes.setdefault(int(rows[at]), [])
        if cause.share >= (_SECOND_REASON_SHARE if named else 1e-9):
            named.append(cause)
    return Ranking(scores, flagged, detector.p_values_of(scores), causes)


def given_for(rows: np.ndarray, given: dict[str, Any]) -> dict[str, Any]:
    """The keywords of a scoring call, for some of its rows. A single value stands for all."""

    def take(values: Any) -> Any:
        if isinstance(values, pa.Array):
            return values.take(rows)
        return np.asarray(values, object)[rows] if np.ndim(values) else values

    return {name: take(values) for name, values in given.items()}

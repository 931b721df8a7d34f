"""Scored rows with their reasons, ready to print or to write."""

import dataclasses
import math
import numbers
from typing import Any

import numpy as np
import pyarrow as pa

from mvad_jax.data.table import Table
from mvad_jax.detectors.base import Detector

ADDED_COLUMNS = ("anomaly_score", "is_anomaly", "p_value", "reason")

_ALWAYS_EXPLAINED = 100
_SECOND_REASON_SHARE = 0.2
_LONGEST_VALUE = 60


@dataclasses.dataclass(frozen=True)
class Ranking:
    """The flagged rows and the highest others have a reason; ordinary rows need none."""

    scores: np.ndarray
    flagged: np.ndarray
    p_values: np.ndarray
    reasons: dict[int, str]
    """By row, from the highest score down."""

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
    """`source` is what the detector's encoder read, and `given` holds one entry for each row."""
    flagged = scores > detector.threshold_
    rows = np.argsort(-scores, kind="stable")[: max(flagged.sum(), top, _ALWAYS_EXPLAINED)]
    given = {name: values[rows] for name, values in given.items()}
    clauses: dict[int, list[str]] = {}
    for why in detector.explain(source[rows], top=2, **given).itertuples():
        said = clauses.setdefault(int(rows[why.row]), [])
        if why.share >= (_SECOND_REASON_SHARE if said else 1e-9):
            said.append(_clause(why.column, why.observed, why.expected))
    reasons = {row: ". ".join(said) for row, said in clauses.items()}
    return Ranking(scores, flagged, detector.p_values_of(scores), reasons)


def _clause(column: Any, observed: Any, expected: Any) -> str:
    """
    >>> _clause("wind_speed", 1048.36, 9.2071)
    'wind_speed is 1048; about 9.207 expected'
    """
    subject = f"column {column}" if isinstance(column, numbers.Integral) else column
    if isinstance(observed, numbers.Real) and isinstance(expected, numbers.Real):
        (seen, usual), hedge = _just_apart(float(observed), float(expected)), "about "
    else:
        (seen, usual), hedge = (str(v)[:_LONGEST_VALUE] for v in (observed, expected)), ""
    if seen.lower() == usual.lower() or not (hedge or isinstance(expected, str)):
        return f"{subject} is {seen}, which is unusual here"
    return f"{subject} is {seen}; {hedge}{usual} expected"


def _just_apart(observed: float, expected: float) -> list[str]:
    """Four significant digits, or as many more as it takes to show the difference.

    >>> _just_apart(1_700_000_012.0, 1_700_000_003.1)
    ['1700000012', '1700000003']
    """
    gap = abs(observed - expected)
    closeness = abs(observed) / gap if 0 < gap < math.inf else 1
    digits = min(max(4, math.ceil(math.log10(closeness or 1)) + 1), 15)
    return [
        f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"
        for value in (observed, expected)
    ]

"""Scored rows with their reasons, ready to print or to write."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from mvad_jax.data.columns.results import result_names
from mvad_jax.data.frames import is_arrow_column
from mvad_jax.data.streams.blocks import rows_of
from mvad_jax.data.streams.stream import Stream
from mvad_jax.data.table import Table
from mvad_jax.detectors.base import Detector
from mvad_jax.report.wording import Cause, causes_in

_ALWAYS_EXPLAINED = 100
_MOST_HELD = 10_000
_SECOND_REASON_SHARE = 0.2


@dataclasses.dataclass(frozen=True)
class Ranking:
    """The flagged rows and the highest others have a reason; ordinary rows need none."""

    scores: np.ndarray
    flagged: np.ndarray
    p_values_of: Callable[[np.ndarray], np.ndarray]
    causes: dict[int, list[Cause]]
    """By row, from the highest score down. It may hold only so many of the flagged rows."""
    condition: Any = None
    """As it was given for scoring."""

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
            self.p_values_of(self.scores).astype(np.float32),
        ]
        names = [*table.names, *result_names(table.names)]
        return Table(names, [*table.columns, *map(pa.array, added), pa.array(reasons, pa.string())])


def rank(
    detector: Detector,
    source: Any,
    scores: np.ndarray,
    top: int,
    condition: Any = None,
    every: bool = True,
) -> Ranking:
    """`source` is a stream or what the detector's encoder read.

    Unless `every` flagged row is to have its reason, only so many get one.
    """
    flagged = scores > detector.threshold_
    count = int(flagged.sum()) if every else min(int(flagged.sum()), _MOST_HELD)
    if isinstance(source, Stream):
        count = min(count, source.block_rows, _MOST_HELD)
    rows = _highest(scores, max(count, top, _ALWAYS_EXPLAINED))
    why = detector.explain(source[rows], 2, condition=condition_of(rows, condition))
    return Ranking(scores, flagged, detector.p_values_of, _by_row(rows, why), condition)


def ranked_blocks(
    detector: Detector, stream: Stream, ranking: Ranking
) -> Iterator[tuple[Any, Ranking]]:
    """Each block with its part of the ranking, in which every flagged row has its causes."""
    held = np.array(list(ranking.causes))

    def ranked(where: slice, block: Any) -> tuple[Any, Ranking]:
        own = held[(held >= where.start) & (held < where.stop)].tolist()
        causes = {row - where.start: ranking.causes[row] for row in own}
        rows = np.setdiff1d(np.flatnonzero(ranking.flagged[where]), np.array([*causes], int))
        if rows.size:
            condition = condition_of(rows + where.start, ranking.condition)
            why = detector.explain(rows_of(block, rows), 2, condition=condition)
            causes |= _by_row(rows, why)
        part = Ranking(ranking.scores[where], ranking.flagged[where], ranking.p_values_of, causes)
        return block, part

    return stream.map(ranked)


def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    """Highest first, and earliest first among equals, without sorting all the others."""
    count = min(count, len(scores))
    lowest = np.partition(scores, -count)[-count]
    above = np.flatnonzero(scores > lowest)
    rows = np.append(above, np.flatnonzero(scores == lowest)[: count - len(above)])
    return rows[np.argsort(-scores[rows], kind="stable")]


def _by_row(rows: np.ndarray, explanation: Any) -> dict[int, list[Cause]]:
    causes: dict[int, list[Cause]] = {}
    for at, cause in causes_in(explanation):
        named = causes.setdefault(int(rows[at]), [])
        if cause.share >= (_SECOND_REASON_SHARE if named else 1e-9):
            named.append(cause)
    return causes


def condition_of(rows: np.ndarray, condition: Any) -> Any:
    """The conditions of some rows. A single value, or None, stands for all."""
    if is_arrow_column(condition):
        return condition.take(rows)
    if not np.ndim(condition):
        return condition
    return (condition if isinstance(condition, np.ndarray) else np.asarray(condition, object))[rows]

"""The runs of flagged rows in a time series, as their owner would look them up."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mvad_jax.data.checks.survey import tables_of
from mvad_jax.detectors.base import Detector
from mvad_jax.fitting.events import Events
from mvad_jax.report.ranking import Ranking


class Event(NamedTuple):
    """Where and when it was, how many rows it has, and the highest of them."""

    span: str
    rows: int
    peak: int


def events_of(
    detector: Detector, source: Any, ranking: Ranking, place: Callable[[int], str], most: int
) -> tuple[list[Event], int]:
    """The `most` that peak highest, and how many there are. Rows that are no series have none."""
    profile = detector.fitted_.known_profile
    if not (profile.is_series and ranking.flagged.any() and most):
        return [], 0
    events = Events.among(ranking.scores, detector.threshold_)
    shown = events.highest(most)
    ends = np.column_stack([shown.first, shown.last])
    spans = [_span(map(place, pair)) for pair in ends.tolist()]
    for view, table in tables_of(detector.open(source[ends.ravel()]).source).items():
        if (clock := profile.tables[view].order.clock) is not None:
            times = table.shown(clock).reshape(ends.shape)
            spans = [
                f"{span} ({_span(pair)})" if all(pair) else span
                for span, pair in zip(spans, times, strict=True)
            ]
            break
    return [*map(Event, spans, shown.rows.tolist(), shown.peak.tolist())], len(events.rows)


def _span(ends: Any) -> str:
    """
    >>> _span(["line 5", "line 9"]), _span(["2024-03-01 09:00:00", "2024-03-01 09:00:00"])
    ('line 5 to 9', '2024-03-01 09:00:00')
    """
    first, last = ends
    shared = first.partition(" ")[0] + " "
    return first if first == last else f"{first} to {last.removeprefix(shared)}"

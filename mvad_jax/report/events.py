"""The runs of flagged rows in a time series, as their owner would look them up."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mvad_jax.data.checks.survey import tables_of
from mvad_jax.detectors.base import Detector
from mvad_jax.fitting.events import Events
from mvad_jax.report.ranking import Ranking

_IN_RUNS = 2 / 3
_MOST_COUNTED = 1000


class Event(NamedTuple):
    """Where and when it was, how many rows it has, and the highest of them."""

    span: str
    rows: int
    peak: int
    mostly: str
    """Says which column most of its rows blame, if the highest blames another."""


def events_of(
    detector: Detector, source: Any, ranking: Ranking, place: Callable[[int], str], most: int
) -> tuple[list[Event], int]:
    """The `most` that peak highest, and how many there are.

    There are none unless the rows are a series whose flags tend to come in runs.
    """
    profile = detector.fitted_.known_profile
    if not (profile.is_series and ranking.flagged.any() and most):
        return [], 0
    events = Events.among(ranking.scores, detector.threshold_)
    if len(events.rows) > _IN_RUNS * ranking.flagged.sum():
        return [], 0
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
    peaks = shown.peak.tolist()
    mostly = [_mostly(ranking, *own) for own in zip(shown.first, shown.last, peaks, strict=True)]
    return [*map(Event, spans, shown.rows.tolist(), peaks, mostly)], len(events.rows)


def _mostly(ranking: Ranking, first: int, last: int, peak: int) -> str:
    rows = range(first, last + 1, (last - first) // _MOST_COUNTED + 1)
    blamed = Counter(cause.subject for row in rows for cause in ranking.causes.get(row, [])[:1])
    for cause in ranking.causes.get(peak, [])[:1]:
        for subject, count in blamed.most_common(1):
            if subject != cause.subject and count > blamed.total() / 2:
                return f", mostly for {subject}"
    return ""


def _span(ends: Any) -> str:
    """
    >>> _span(["line 5", "line 9"]), _span(["2024-03-01 09:00:00", "2024-03-01 09:00:00"])
    ('line 5 to 9', '2024-03-01 09:00:00')
    """
    first, last = ends
    shared = first.partition(" ")[0] + " "
    return first if first == last else f"{first} to {last.removeprefix(shared)}"

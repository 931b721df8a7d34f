"""The lines that the commands print."""

import shlex
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mvad_jax.data.checks.findings import percent, sentences
from mvad_jax.data.columns.label_like import label_like
from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.encoders.views import Views
from mvad_jax.data.notices import listed
from mvad_jax.data.streams.stream import Stream
from mvad_jax.detectors.base import Detector
from mvad_jax.fitting.checking import Checked
from mvad_jax.report.causes import changed_rows, groups_of
from mvad_jax.report.events import events_of
from mvad_jax.report.privacy import is_among
from mvad_jax.report.ranking import Ranking

_MOST_NAMES = 20
_LOOKED_AT = 5000
_MOST_GROUPS, _FEWEST_IN_GROUP = 5, 3


def model_lines(detector: Detector) -> Iterator[str]:
    """The method, and which columns it uses."""
    choice = detector.fitted_.choice
    yield f"Method: {choice.reason if choice else type(detector).__name__}"
    if (sampled := detector.sampled_rows_) is not None:
        yield f"Sample: {len(sampled):,} of the {detector.training_rows_:,} training rows"
    if used := detector.encoder_.used:
        yield f"Columns used ({len(used):,}): {listed(used, _MOST_NAMES)}"
    if left_out := detector.left_out_:
        reasons = (f"{name} ({why})" for name, why in left_out.items())
        yield f"Left out ({len(left_out):,}): {listed(reasons, _MOST_NAMES)}"
    yield from feedback_lines(detector)


def feedback_lines(detector: Detector) -> Iterator[str]:
    """What the model has been taught, if anything."""
    if (feedback := detector.fitted_.feedback) and feedback.adjustment:
        real = feedback.adjustment.verdicts.confirmed
        yield f"Feedback in all: {real.sum():,} confirmed, and {np.sum(~real):,} rejected"


def label_lines(detector: Detector, source: Any) -> Iterator[str]:
    """A warning of each feature that looks like the answer, unless the user gave it a type."""
    some = np.arange(0, len(source), len(source) // _LOOKED_AT + 1)
    if isinstance(source, Stream):  # Its start, since other rows may take a pass over the file.
        some = np.arange(min(len(source), source.block_rows, _LOOKED_AT))
    rows = detector.open(source).take(some) if detector.encoder_.used else None
    tables = rows.tables.values() if isinstance(rows, Views) else [rows]
    for name in (n for own in tables if isinstance(own, TypedTable) for n in label_like(own)):
        if not is_among(name, detector.column_types or ()):
            own = shlex.quote(str(name))
            yield f"Warning: {name} looks like a label, and the model uses it as a feature"
            yield f"  If it is one, fit with --ignore {own}, or run mvad evaluate --truth {own}"


def ranking_lines(
    detector: Detector,
    source: Any,
    ranking: Ranking,
    place: Callable[[int], str],
    top: int,
    checked: Checked | None = None,
) -> Iterator[str]:
    """How many rows are flagged and why, and the highest rows or events with their reasons."""
    count, rows = int(ranking.flagged.sum()), len(ranking.scores)
    found = f"{count:,} of {rows:,} rows ({count / rows:.2%})" if count else "no rows"
    yield f"Flagged: {found}; the threshold is at a score of {detector.threshold_:.4g}"
    if (rate := detector.promised_rate_) is not None:
        yield f"False alarms: up to {percent(rate)} of the rows that are like the clean ones"
    if checked is not None:
        findings = [f"  {words}" for words in sentences(checked.findings, count)]
        yield f"Batch: {'differs from training' if findings else 'no findings'}"
        yield from findings

    if not (changed := changed_rows(ranking, checked)):
        groups = groups_of(detector, source, ranking, _MOST_GROUPS)
        if groups := [group for group in groups if len(group.rows) >= _FEWEST_IN_GROUP]:
            held = len(ranking.causes)
            yield "Causes:" if held >= count else f"Causes, in the {held:,} highest rows:"
            yield from (f"  {len(group.rows):,} rows: {group}" for group in groups)

    events, total = events_of(detector, source, ranking, place, top)
    if events:
        yield f"Events: {total:,}, each a run of flagged rows"
        places = {own.peak: f"{own.span}, {own.rows:,} flagged{own.mostly}" for own in events}
    elif changed:
        told = set(changed.rows)
        others = [row for row in ranking.causes if ranking.flagged[row] and row not in told]
        if places := {row: place(row) for row in others[:top]}:
            yield from ("", "The highest rows that this does not explain:")
    else:
        places = {row: place(row) for row in ranking.top(top).tolist()}
    yield from table_lines(ranking, places)


def table_lines(ranking: Ranking, places: dict[int, str]) -> Iterator[str]:
    """These rows in this order, each with its score, flag and reason."""
    if places:
        width = max(map(len, places.values()))
        yield ""
        yield f"{'':{width}}  {'score':>9}  flag  reason"
    for row, place in places.items():
        flag, reason = "yes" if ranking.flagged[row] else "no", ranking.reasons.get(row, "")
        yield f"{place:{width}}  {ranking.scores[row]:9.4g}  {flag:4}  {reason}"

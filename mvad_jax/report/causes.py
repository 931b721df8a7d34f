"""Flagged rows, grouped by their first reason."""

import math
import statistics
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from mvad_jax.data.checks.survey import tables_of
from mvad_jax.data.encoders.views import table_encoders
from mvad_jax.data.notices import column_title, just_apart
from mvad_jax.detectors.base import Detector
from mvad_jax.report.ranking import Ranking
from mvad_jax.report.wording import Cause, is_figure

_MOSTLY = 0.8
_DESCRIBED_ROWS = 200
_LEAST_SURPRISE = 9.0
_LONGEST_CATEGORY = 40


class Group(NamedTuple):
    """Rows that one column is most to blame for, in one way."""

    view: Any
    column: Any
    words: str
    rows: list[int]
    """Highest first."""

    @property
    def subject(self) -> str:
        return column_title(self.column)

    def __str__(self) -> str:
        return f"{'' if self.view is None else f'in view {self.view}, '}{self.subject} {self.words}"


def groups_of(detector: Detector, source: Any, ranking: Ranking, most: int) -> list[Group]:
    """The `most` largest groups among the flagged rows that have a reason. Images have none."""
    members: dict[tuple[Any, Any, str], list[int]] = {}
    for row, causes in ranking.causes.items() if table_encoders(detector.encoder_) else ():
        if causes and ranking.flagged[row]:
            members.setdefault((causes[0].view, causes[0].column, _way(causes[0])), []).append(row)
    groups = []
    for (view, column, way), rows in sorted(members.items(), key=lambda own: -len(own[1]))[:most]:
        some = rows[:: len(rows) // _DESCRIBED_ROWS + 1]
        words = _described([ranking.causes[row][0] for row in some], way)
        if len(some) > 2:
            words += _setting(detector, source[np.array(some)], (view, column))
        groups.append(Group(view, column, words, rows))
    return groups


def _way(cause: Cause) -> str:
    if is_figure(cause.observed) and is_figure(cause.expected):
        return "too high" if cause.observed > cause.expected else "too low"
    return "unusual" if is_figure(cause.observed) or isinstance(cause.observed, str) else "missing"


def _described(causes: list[Cause], way: str) -> str:
    """What the cells have in common: one value, or else the side on which they err."""
    if way == "missing":
        return "is missing"
    if way == "unusual":
        ((seen, count),) = Counter(cause.values[0] for cause in causes).most_common(1)
        return f"is unexpectedly {seen}" if count >= _MOSTLY * len(causes) else "is unusual"
    seen, usual = just_apart(
        statistics.median_low(cause.observed for cause in causes),
        statistics.median_low(cause.expected for cause in causes),
    )
    return f"is {way} ({'typically ' * (len(causes) > 1)}{seen}, for about {usual})"


def _setting(detector: Detector, rows: Any, blamed: tuple[Any, Any]) -> str:
    """The category of another column that the rows share most surprisingly, if any does."""
    encoders, found = table_encoders(detector.encoder_), [(_LEAST_SURPRISE, "")]
    for view, table in tables_of(detector.open(rows).source).items():
        columns = table.layout.categories, table.categories, encoders[view].vocabularies
        for name, cells, known in zip(*columns, strict=True):
            if (view, name) == blamed or cells.counts.max(initial=0) < _MOSTLY * len(table):
                continue
            top = int(cells.counts.argmax())
            (rank,) = known.ranks(cells._replace(texts=cells.texts[top : top + 1]))
            usual = np.append(known.counts, 1)[rank].clip(1) / max(known.filled, 1)
            share, text = cells.counts[top] / len(table), cells.texts[top].as_py()
            if share > 1.5 * usual:
                words = f", {'mostly ' * int(share < 1)}where {column_title(name)} is "
                surprise = cells.counts[top] * math.log(share / usual)
                found.append((surprise, words + text[:_LONGEST_CATEGORY]))
    return max(found)[1]

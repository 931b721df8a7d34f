"""Flagged rows, grouped by their first reason."""

import itertools
import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from mvad_jax.data.checks.survey import tables_of
from mvad_jax.data.encoders.views import table_encoders
from mvad_jax.data.notices import column_title, listed
from mvad_jax.detectors.base import Detector
from mvad_jax.fitting.checking import Checked
from mvad_jax.report.ranking import Ranking
from mvad_jax.report.wording import Cause, is_figure

_MOSTLY = 0.8
_DESCRIBED_ROWS = 200
_LEAST_SURPRISE = 9.0
_LONGEST_CATEGORY = 40


class Group(NamedTuple):
    """Rows that one column is most to blame for, in one way."""

    view: Any
    subject: str
    words: str
    rows: list[int]
    """Highest first."""

    def __str__(self) -> str:
        return f"{'' if self.view is None else f'in view {self.view}, '}{self.subject} {self.words}"


def groups_of(
    detector: Detector, source: Any, ranking: Ranking, most: int, checked: Checked | None = None
) -> list[Group]:
    """The `most` largest groups among the flagged rows that have a reason. Images have none.

    The rows of a change in the batch are one group, whichever column takes the blame.
    """
    if not table_encoders(detector.encoder_):
        return []
    groups = [changed] if (changed := changed_rows(ranking, checked)) else []
    taken = set(changed.rows if changed else ())
    members: dict[tuple[Any, Any, str], list[int]] = {}
    for row, causes in ranking.causes.items():
        if causes and ranking.flagged[row] and row not in taken:
            members.setdefault((causes[0].view, causes[0].column, _way(causes[0])), []).append(row)
    largest = sorted(members.items(), key=lambda own: -len(own[1]))[: most - len(groups)]
    for (view, column, way), rows in largest:
        some = rows[:: len(rows) // _DESCRIBED_ROWS + 1]
        words = _described([ranking.causes[row][0] for row in some], way)
        if len(some) > 2:
            words += _setting(detector, source[np.array(some)], (view, column))
        groups.append(Group(view, column_title(column), words, rows))
    return sorted(groups, key=lambda group: -len(group.rows))


def changed_rows(ranking: Ranking, checked: Checked | None) -> Group | None:
    """The flagged rows of the change that explains most of the flags, if one does."""
    if checked is None or not (changes := [own for own in checked.findings if own.flags]):
        return None
    rows = [row for row in ranking.causes if ranking.flagged[row]]
    if changes[0].column is None:
        copied = np.isin(checked.survey.prints[rows], checked.survey.copies.prints)
        return Group(None, "Duplicates", "in this batch", [*itertools.compress(rows, copied)])
    blamed = {key for change in changes for key in change.blamed}
    rows = [r for r in rows if any((c.view, c.column) in blamed for c in ranking.causes[r])]
    words = f"{'have' if changes[1:] else 'has'} changed in this batch"
    return Group(None, listed((change.subject for change in changes), 2), words, rows)


def _way(cause: Cause) -> str:
    if cause.like_confirmed:
        return "confirmed"
    if is_figure(cause.observed) and is_figure(cause.expected):
        return "too high" if cause.observed > cause.expected else "too low"
    return "unusual" if is_figure(cause.observed) or isinstance(cause.observed, str) else "missing"


def _described(causes: list[Cause], way: str) -> str:
    """What the cells have in common: one value, or else the side on which they err."""
    if way == "confirmed":
        return "is as in a confirmed anomaly"
    if way == "missing":
        return "is missing"
    if way == "unusual":
        ((seen, count),) = Counter(cause.values[0] for cause in causes).most_common(1)
        return f"is unexpectedly {seen}" if count >= _MOSTLY * len(causes) else "is unusual"
    middle = causes[(len(causes) - 1) // 2]
    seen, usual = middle.values
    against = "" if usual is None else f"; {usual} {middle.verb}"
    return f"is {way} ({'such as ' * (len(causes) > 1)}{seen}{against})"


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

"""Checking a batch: what has changed in its rows, and what that has done to the flags."""

import itertools
from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mvad_jax.data.checks.findings import Finding, exceeds, percent, sentence
from mvad_jax.data.checks.survey import Survey, tables_of, with_numbers
from mvad_jax.data.encoders.views import ViewsEncoder
from mvad_jax.data.notices import listed
from mvad_jax.data.rows import HeldRows, Rows
from mvad_jax.fitting.explanation import explanation
from mvad_jax.fitting.fit import score_rows
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.numerics.blocks import take_rows
from mvad_jax.numerics.sampling import evenly_spaced

if TYPE_CHECKING:
    import pandas as pd

_KINDS = (
    "duplicate rows",
    "duplicate keys",
    "gaps",
    "stuck",
    "unit",
    "shift",
    "fractions",
    "new categories",
    "flags",
)
_EXPLAINED_ROWS = 127
_REASONS, _LEAST_BLAME = 3, 0.1
_MORE_FLAGS = 3
_MOSTLY = 0.8


class Checked(NamedTuple):
    """A batch's scores, and the findings about it."""

    scores: np.ndarray
    survey: Survey
    findings: list[Finding]


def check(
    fitted: Fitted, rows: Rows, condition: Any, devices: Any, scores: np.ndarray | None = None
) -> Checked:
    """One pass over the rows, in which they are scored too unless their `scores` are at hand."""

    def look(where: slice, block: Any) -> tuple[np.ndarray, Survey]:
        survey = Survey.of(block, where, len(rows))
        if scores is not None:
            return scores[where], survey
        return score_rows(fitted, HeldRows(block), take_rows(condition, where), devices), survey

    parts, surveys = zip(*rows.map(look), strict=True)
    found, survey = np.concatenate(parts), Survey.joined(surveys)
    if not len(rows):
        return Checked(found, survey, [])
    changes = [*fitted.known_profile.findings(fitted.encoder, survey)]
    changes.sort(key=lambda finding: _KINDS.index(finding.kind))
    flagged = found > fitted.threshold
    return Checked(found, survey, _with_flags(fitted, changes, survey, flagged, condition))


def findings_frame(fitted: Fitted, checked: Checked) -> "pd.DataFrame":
    """One line for each finding."""
    import pandas as pd

    findings, flagged = checked.findings, int(np.sum(checked.scores > fitted.threshold))
    columns = {
        "kind": np.array([own.kind for own in findings], object),
        "view": pd.Series([own.view for own in findings], dtype=object),
        "column": pd.Series([own.column for own in findings], dtype=object),
        "finding": np.array([sentence(own, flagged) for own in findings], object),
        "share": np.array([own.share for own in findings], float),
        "flags": np.array([own.flags for own in findings], int),
    }
    if not isinstance(fitted.encoder, ViewsEncoder):
        del columns["view"]
    return pd.DataFrame(columns)


def _with_flags(
    fitted: Fitted, changes: list[Finding], survey: Survey, flagged: np.ndarray, condition: Any
) -> list[Finding]:
    """Too many flags are a finding of their own only if no change explains most of them."""
    count, share = int(flagged.sum()), float(flagged.mean())
    usual, reference_rows = fitted.usual_flags
    rows = 1 / (1 / len(flagged) + 1 / reference_rows)
    too_many = exceeds(share, usual, rows, odds=_MORE_FLAGS)
    if not (too_many or (changes and exceeds(share, usual, rows, floor=0))):
        return changes
    if changes and changes[0].kind == "duplicate rows":
        copied = count - len(np.unique(survey.prints[flagged]))
        if copied > count / 2:
            copied = np.isin(survey.prints[flagged], survey.copies.prints).sum()
            return [changes[0]._replace(flags=int(copied)), *changes[1:]]

    some = evenly_spaced(np.flatnonzero(flagged[survey.rows]), _EXPLAINED_ROWS)
    blamed: list[list[tuple[Any, Any]]] = []
    if survey.sample is not None and some.size:
        sample, condition = survey.sample[some], take_rows(condition, survey.rows[some])
        blamed = _blamed(fitted, sample, condition)
        changes = [_with_partners(fitted, own, sample, condition, blamed) for own in changes]
    alone = [[own] for own in changes]
    alike = [[own for own in changes if own.kind == kind] for kind in _KINDS]
    for candidates in (alone, alike):
        parts = [_part(blamed, set().union(*(own.blamed for own in group))) for group in candidates]
        if max(parts, default=0) > 0.5:
            group, flags = candidates[np.argmax(parts)], round(max(parts) * count)
            explaining = [own._replace(flags=flags) for own in group]
            return explaining + [own for own in changes if own not in group]

    if not too_many:
        return changes
    words = f"{percent(share)} of the rows are flagged, against {percent(usual)} in training"
    parts_of = {key: _part(blamed, {key}) for key in dict.fromkeys(k for r in blamed for k in r)}
    leading = sorted(parts_of, key=parts_of.__getitem__, reverse=True)[:_REASONS]
    named = [Finding("flags", key[1], "", share, key[0]) for key in leading if parts_of[key] > 0.5]
    if not named:
        return [*changes, Finding("flags", None, words, share)]
    words = f"is a reason for most of the flags: {words}"
    words += f". So is {listed(own.subject for own in named[1:])}" if named[1:] else ""
    return [*changes, named[0]._replace(words=words)]


def _blamed(fitted: Fitted, sample: Any, condition: Any) -> list[list[tuple[Any, Any]]]:
    """For each row, the views and columns that bear a fair part of the blame."""
    why = explanation(fitted, HeldRows(sample), condition, _REASONS)
    blamed: list[list[tuple[Any, Any]]] = [[] for _ in range(len(sample))]
    for line in why[why["share"] >= _LEAST_BLAME].to_dict("records"):
        blamed[line["row"]].append((line.get("view"), line["column"]))
    return blamed


def _with_partners(
    fitted: Fitted,
    change: Finding,
    sample: Any,
    condition: Any,
    blamed: list[list[tuple[Any, Any]]],
) -> Finding:
    """A change of unit can be undone, which shows the flags that it causes in other columns."""
    if change.factor is None or _part(blamed, change.blamed) > _MOSTLY:
        return change
    table = tables_of(sample)[change.view]
    numbers = table.numbers.astype(float)
    numbers[:, table.layout.places[change.column]] /= change.factor
    undone = with_numbers(sample, change.view, numbers)
    cured = score_rows(fitted, HeldRows(undone), condition, ()) <= fitted.threshold
    before = Counter(row[0] for row in blamed if row)
    gone = Counter(row[0] for row in itertools.compress(blamed, cured) if row)
    return change._replace(partners=tuple(key for key in gone if gone[key] > _MOSTLY * before[key]))


def _part(blamed: list[list[tuple[Any, Any]]], columns: set[tuple[Any, Any]]) -> float:
    return sum(not columns.isdisjoint(row) for row in blamed) / max(len(blamed), 1)

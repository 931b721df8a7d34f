"""The columns that an output adds to a table, and how to know them when the table comes back."""

import re
from collections.abc import Sequence

RESULT_COLUMNS = ("anomaly_score", "is_anomaly", "p_value", "reason")
_PREFIX = "mvad_"


def result_names(taken: Sequence[str | int]) -> list[str]:
    """The four names, each with a prefix if the table has such a column already.

    >>> result_names(["price", "reason"])
    ['anomaly_score', 'is_anomaly', 'p_value', 'mvad_reason']
    """
    names = []
    for name, own in zip(RESULT_COLUMNS, _namesakes(taken), strict=True):
        counts = [other.count(_PREFIX) for other in own if other == _plain(other)]
        names.append(_PREFIX * (max(counts, default=-1) + 1) + name)
    return names


def earlier_results(names: Sequence[str | int]) -> list[str]:
    """The columns that some run added, wherever they stand.

    A score or a flag always is one. A p-value or a reason may be the user's own, so each run that
    left a trace accounts for one.

    >>> earlier_results(["reason", "p_value", "anomaly_score", "mvad_reason", "verdict"])
    ['anomaly_score', 'p_value', 'mvad_reason']
    """
    scores, flags, p_values, reasons = _namesakes(names)
    runs = max(len(scores), min(map(len, (flags, p_values, reasons))))
    return [*scores, *flags, *p_values[::-1][:runs], *reasons[::-1][:runs]]


def latest_results(names: Sequence[str | int]) -> list[str]:
    """The last run's four columns, if all are there in their order, so that none is the user's."""
    latest = [own[-1] for own in _namesakes(names) if own]
    whole = len(latest) == len(RESULT_COLUMNS) and latest == sorted(latest, key=names.index)
    return latest if whole else []


def _namesakes(names: Sequence[str | int]) -> list[list[str]]:
    """For each result, the columns that have its name, with the likeliest to be the latest last."""
    found: dict[str, list[str]] = {name: [] for name in RESULT_COLUMNS}
    for name in map(str, names):
        found.get(_plain(name).replace(_PREFIX, ""), []).append(name)
    return [sorted(own, key=lambda n: (len(_plain(n)), n == _plain(n))) for own in found.values()]


def _plain(name: str) -> str:
    """Spreadsheets and R respell a heading, as "Anomaly Score" or "p.value"."""
    return re.sub(r"[ .-]", "_", name.strip().lower())

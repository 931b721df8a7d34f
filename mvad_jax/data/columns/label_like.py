"""Columns that seem to hold the answer, which a detector would use as one more feature."""

import re

import numpy as np

from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.table import Name

_OF_ANY_CLASSES = r"label|labels|target|truth|ground truth|verdict|attack( type| cat| category)?"
_ODD = r"anomal\w*|outlier|fraud\w*|attack|malicious|intrusion|defect\w*|fault\w*|failure|spam"
_OF_TWO_CLASSES = rf"y|class|outcome|churn(ed)?|default(ed)?|(.* )?({_ODD}|label|target)( .*)?"
_USUAL = {"normal", "benign", "legit", "legitimate", "genuine", "inlier", "nominal"}
_MOST_CLASSES = 50
_FEWEST_MEASURES = 5
_RARE = 0.2


def label_like(table: TypedTable) -> list[Name]:
    """The used columns that look like labels: by name, by their values, or by their place."""
    layout = table.layout
    classes = {name: _classes(table, name) for name in [*layout.numbers, *layout.categories]}
    found = [name for name, own in classes.items() if _is_called_a_label(name, own)]
    few = [name for name, own in classes.items() if len(own) <= _MOST_CLASSES]
    if found or len(few) != 1 or len(classes) <= _FEWEST_MEASURES:
        return found
    # The only flag among measurements, at one end of the table, and seldom raised.
    counts = list(classes[few[0]].values())
    at_an_end = few[0] in (layout.names[0], layout.names[-1])
    return few if at_an_end and len(counts) == 2 and min(counts) < _RARE * sum(counts) else []


def _is_called_a_label(name: Name, classes: dict[object, int]) -> bool:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", str(name))).lower()
    if len(classes) > _MOST_CLASSES:
        return False
    values = {str(value).lower().rstrip(".") for value in classes}
    coded = not any(isinstance(value, str) for value in classes)
    if re.fullmatch(_OF_ANY_CLASSES, words) or (words == "class" and (coded or values & _USUAL)):
        return True
    told = any(re.fullmatch(_ODD, value) for value in values)
    return len(classes) <= 2 and bool(re.fullmatch(_OF_TWO_CLASSES, words) or told)


def _classes(table: TypedTable, name: Name) -> dict[object, int]:
    """How often each value occurs, of at most one more than `_MOST_CLASSES`."""
    cells = table.column(name)
    if isinstance(cells, np.ndarray):
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    else:
        present = np.flatnonzero(cells.counts)[: _MOST_CLASSES + 1]
        values, counts = np.array(cells.texts.take(present).to_pylist()), cells.counts[present]
    return dict(zip(values[: _MOST_CLASSES + 1].tolist(), counts.tolist(), strict=False))

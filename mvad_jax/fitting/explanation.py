"""The table of reasons that `explain` returns."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from mvad_jax.data.encoders.encoder import Reasons
from mvad_jax.data.encoders.views import ViewsEncoder
from mvad_jax.data.rows import Rows
from mvad_jax.fitting.feedback import moved_reasons
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.numerics.blocks import take_rows

if TYPE_CHECKING:
    import pandas as pd

_EXPLAINED_CELLS = 2**22


def explanation(fitted: Fitted, rows: Rows, condition: Any, top: int) -> "pd.DataFrame":
    """One line for each of the `top` reasons of each row."""
    blocks = rows.map(lambda where, block: (block, take_rows(condition, where)))
    found = [part for block in blocks for part in _reasons(fitted, *block, top)]
    table = _frame([reasons for reasons, _ in found])
    if fitted.has_verdicts:
        raised = np.concatenate([own for _, own in found])[table["row"]]
        table = table.assign(expected=table["expected"].mask(raised), like_confirmed=raised)
    if isinstance(fitted.encoder, ViewsEncoder):
        table.insert(1, "view", [view for view, _ in table["column"]])
        table["column"] = [column for _, column in table["column"]]
    return table


def _reasons(
    fitted: Fitted, source: Any, condition: Any, top: int
) -> Iterator[tuple[Reasons, Any]]:
    blocks = len(source) * sum(map(math.prod, fitted.example_shapes)) // _EXPLAINED_CELLS + 1
    for rows in np.array_split(np.arange(len(source)), blocks):
        block = source[rows]
        encoded = fitted.encoder.encode(block), take_rows(condition, rows)
        why, raised = fitted.scorer.attribution(*encoded), None
        if fitted.has_verdicts:
            why, raised = moved_reasons(fitted, *encoded, why)
        yield fitted.encoder.describe(block, why.blame, why.expected, top), raised


def _frame(parts: list[Reasons]) -> "pd.DataFrame":
    import pandas as pd

    column, observed, expected, blame, typical = Reasons.joined(parts, axis=0)
    if expected.dtype == object:  # Expecting what was found explains nothing.
        expected[observed == expected] = None
    fields = {
        "row": np.arange(len(blame)).repeat(blame.shape[1]),
        "column": column.ravel(),
        "observed": observed.ravel(),
        "expected": expected.ravel(),
        "share": blame.ravel().astype(float).clip(0, 1),
    }
    if typical is not None:
        fields["typical"] = typical.ravel()
    return pd.DataFrame(fields).infer_objects()

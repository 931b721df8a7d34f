"""The table of reasons that `explain` returns."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from mvad_jax.data.encoders.encoder import Reasons
from mvad_jax.data.encoders.views import ViewsEncoder
from mvad_jax.data.rows import Rows
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.numerics.blocks import take_rows

if TYPE_CHECKING:
    import pandas as pd

_EXPLAINED_CELLS = 2**22


def explanation(fitted: Fitted, rows: Rows, condition: Any, top: int) -> "pd.DataFrame":
    """One line for each of the `top` reasons of each row."""
    blocks = rows.map(lambda where, block: (block, take_rows(condition, where)))
    table = _frame([part for block in blocks for part in _reasons(fitted, *block, top)])
    if isinstance(fitted.encoder, ViewsEncoder):
        table.insert(1, "view", [view for view, _ in table["column"]])
        table["column"] = [column for _, column in table["column"]]
    return table


def _reasons(fitted: Fitted, source: Any, condition: Any, top: int) -> Iterator[Reasons]:
    blocks = len(source) * sum(map(math.prod, fitted.example_shapes)) // _EXPLAINED_CELLS + 1
    for rows in np.array_split(np.arange(len(source)), blocks):
        block = source[rows]
        why = fitted.scorer.attribution(fitted.encoder.encode(block), take_rows(condition, rows))
        yield fitted.encoder.describe(block, why.blame, why.expected, top)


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

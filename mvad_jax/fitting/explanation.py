"""The table of reasons that `explain` returns."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from mvad_jax.data.encoders.encoder import Reasons
from mvad_jax.data.streams.stream import Stream
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.scorer import Context
from mvad_jax.fitting.task import take_rows

if TYPE_CHECKING:
    import pandas as pd

_EXPLAINED_CELLS = 2**22


def explanation(fitted: Fitted, source: Any, context: Context, top: int) -> "pd.DataFrame":
    """One line for each of the `top` reasons of each row, of typed rows or of a stream."""
    blocks: Any = [(slice(None), source)]
    if isinstance(source, Stream):
        blocks = source.map(lambda where, block: (where, fitted.encoder.read(block)))
    found = (_reasons(fitted, block, take_rows(context, where), top) for where, block in blocks)
    return _frame([part for parts in found for part in parts])


def _reasons(fitted: Fitted, source: Any, context: Context, top: int) -> Iterator[Reasons]:
    blocks = len(source) * sum(map(math.prod, fitted.example_shapes)) // _EXPLAINED_CELLS + 1
    for rows in np.array_split(np.arange(len(source)), blocks):
        block = source[rows]
        why = fitted.scorer.attribution(fitted.encoder.encode(block), take_rows(context, rows))
        yield fitted.encoder.describe(block, why.blame, why.expected, top)


def _frame(parts: list[Reasons]) -> "pd.DataFrame":
    import pandas as pd

    column, observed, expected, blame = (
        np.concatenate(field) for field in zip(*parts, strict=True)
    )
    fields = {
        "row": np.arange(len(blame)).repeat(blame.shape[1]),
        "column": column.ravel(),
        "observed": observed.ravel(),
        "expected": expected.ravel(),
        "share": blame.ravel().astype(float).clip(0, 1),
    }
    return pd.DataFrame(fields).infer_objects()

"""The table of reasons that `explain` returns."""

from typing import TYPE_CHECKING

import numpy as np

from mvad_jax.data.encoder import Reasons

if TYPE_CHECKING:
    import pandas as pd


def reasons_frame(parts: list[Reasons]) -> "pd.DataFrame":
    """One line for each reason, from the reasons of consecutive blocks of rows."""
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

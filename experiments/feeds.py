"""Ways in which a feed breaks, to plant in a batch of a mixed table."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

Fault = Callable[[pd.Series], object]


def _partly(share: float, value: object) -> Fault:
    return lambda column: column.mask(np.arange(len(column)) >= (1 - share) * len(column), value)


OF_MEASUREMENTS: dict[str, Fault] = {
    "emptied": lambda column: np.nan,
    "a quarter emptied": _partly(0.25, np.nan),
    "stuck at its last value": lambda column: column.dropna().iloc[-1],
    "half zeros": _partly(0.5, 0),
    "a fifth at -999": _partly(0.2, -999),
    "times 1.609": lambda column: column * 1.609,
    "times 1.609, rounded": lambda column: (column * 1.609).round(2 * (column % 1 > 0).any()),
    "divided by 100": lambda column: column / 100,
    "sign reversed": lambda column: -column,
    "plus a deviation": lambda column: column + column.std(),
}
OF_CATEGORIES: dict[str, Fault] = {
    "category emptied": lambda column: None,
    "category stuck": lambda column: column.dropna().iloc[-1],
    "categories renamed": lambda column: column + " (v2)",
    "a fifth in a new category": _partly(0.2, "something else"),
}


def broken(
    rng: np.random.Generator, batch: pd.DataFrame, measures: list[str], categories: list[str]
) -> Iterator[tuple[str, str | None, pd.DataFrame]]:
    """Each kind of fault, with the column that it befell and the batch that results."""
    for faults, names in ((OF_MEASUREMENTS, measures), (OF_CATEGORIES, categories)):
        filled = [name for name in names if batch[name].notna().mean() > 0.8]
        for kind, fault in faults.items() if filled else ():
            name = rng.choice(filled)
            yield kind, name, batch.assign(**{name: fault(batch[name])})
    rows = np.arange(len(batch))
    yield "one row repeated", None, batch.iloc[np.where(rows < len(batch) // 2, rows, 0)]
    yield "a fifth sent twice", None, batch.iloc[rows % (len(batch) * 4 // 5)]

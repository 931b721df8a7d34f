"""Mixed tables, and single wrong cells to plant in them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine

from experiments.study import Study

WRONG_SHARE = 0.02
_MANY_VALUES = 30


def mixed_tables(study: Study) -> Iterator[tuple[str, pd.DataFrame]]:
    """Real tables of numbers and categories. A quick run has one that scikit-learn ships."""
    if study.quick:
        wines = load_wine(as_frame=True)
        yield "wine", wines.data.iloc[:, :4].assign(cultivar=wines.target_names[wines.target])
        return
    for path in study.files("business/*.csv.gz"):
        yield path.name.removesuffix(".csv.gz"), pd.read_csv(path)


def _scaled(*factors: float) -> Callable[..., Any]:
    def scale(rng: np.random.Generator, column: pd.Series, value: float) -> float:
        return round(value * rng.choice(factors), 6 if (column % 1 > 0).any() else 0)

    return scale


def _borrowed(rng: np.random.Generator, column: pd.Series, value: Any) -> Any:
    return rng.choice(column.dropna().to_numpy())


def _misspelt(rng: np.random.Generator, column: pd.Series, value: str) -> str:
    at = rng.integers(len(value))
    return value[:at] + chr(ord("a") + rng.integers(26)) + value[at + 1 :]


# Each kind of mistake, with whether it befalls measurements or else categories.
MISTAKES: dict[str, tuple[bool, Callable[..., Any]]] = {
    "slipped decimal point": (True, _scaled(10, 0.1)),
    "another unit": (True, _scaled(2.2)),
    "wrong sign": (True, _scaled(-1)),
    "another row's number": (True, _borrowed),
    "gap": (True, lambda rng, column, value: np.nan),
    "another row's category": (False, _borrowed),
    "typo": (False, _misspelt),
}


def measures_and_categories(table: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The number columns that have many values, and the text columns that have few."""
    values, texts = table.nunique(), table.select_dtypes(exclude=["number", "bool"])
    measures = [name for name in table.select_dtypes("number") if values[name] > _MANY_VALUES]
    return measures, [name for name in texts if 1 < values[name] <= 2 * _MANY_VALUES]


def with_mistakes(table: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A damaged copy, and by row the `kind` and `column` of each cell that changed."""
    rng, (measures, categories) = np.random.default_rng(seed), measures_and_categories(table)
    damaged, truth = table.astype(dict.fromkeys(measures, float)), {}
    rows = rng.choice(len(table), max(round(WRONG_SHARE * len(table)), len(MISTAKES)), False)
    for row, kind in zip(rows, np.resize(list(MISTAKES), len(rows)), strict=True):
        of_measures, mistake = MISTAKES[kind]
        name = rng.choice(measures if of_measures else categories)
        value = table.loc[row, name]
        if pd.notna(value) and (wrong := mistake(rng, table[name], value)) != value:
            damaged.loc[row, name], truth[row] = wrong, {"kind": kind, "column": name}
    return damaged, pd.DataFrame.from_dict(truth, "index")

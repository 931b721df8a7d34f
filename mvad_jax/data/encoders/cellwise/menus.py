"""The few values that a column holds, and how odd it is to lie between them."""

from typing import NamedTuple

import numpy as np

from mvad_jax.data.encoders.cellwise.scarcity import scarcity
from mvad_jax.numerics.ordered import Ordered
from mvad_jax.storable import storable

_LISTED_ROWS = 5


@storable
class Menu(NamedTuple):
    """The few values that a column holds, and the oddness of one between each and the next."""

    values: np.ndarray
    between: np.ndarray

    def oddness(self, numbers: np.ndarray) -> np.ndarray:
        below = np.searchsorted(self.values[1:-1], numbers)
        way = (numbers - self.values[below]) / (self.values[1:] - self.values[:-1])[below]
        return np.where((way > 0.05) & (way < 0.95), self.between[below], 0)


def fit_menus(ordered: Ordered) -> dict[int, Menu]:
    """Of the columns in which any value between two listed ones would be odd."""
    columns, starts, counts = listed = ordered.runs(_LISTED_ROWS)
    has_next = np.diff(columns, append=-1) == 0
    skipped = has_next * (np.roll(starts, -1) - starts - counts)
    by_strays = scarcity(listed.totals(skipped, len(ordered.sizes)), ordered.sizes)
    # Between two seldom values, one more is to be expected.
    vouched = 3 * np.log(np.minimum(counts, np.roll(counts, -1)) / (2 * _LISTED_ROWS))
    between = has_next * np.minimum(vouched, by_strays[columns]).clip(0)
    values, odd = ordered.at(starts, columns), np.unique(columns[between > 0])
    return {at: Menu(values[own], between[own][:-1]) for at, own in listed.of_columns(odd)}

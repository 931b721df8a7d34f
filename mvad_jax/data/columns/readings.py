"""A column's values under each way of reading its text, and the choice between the two."""

from typing import NamedTuple

import numpy as np

from mvad_jax.data.columns.text import Distinct


class Readings(NamedTuple):
    """Each spelling's value, or NaN, without and with a convention such as the decimal comma."""

    cells: Distinct
    without: np.ndarray
    under: np.ndarray
    unit: str = ""

    @property
    def readable(self) -> np.ndarray:
        """The spellings that mean something in at least one reading."""
        return ~(np.isnan(self.without) & np.isnan(self.under))

    @property
    def two_faced(self) -> np.ndarray:
        """The spellings that mean different things in the two readings."""
        return (self.without < self.under) | (self.without > self.under)

    @property
    def evidence(self) -> bool | None:
        """Whether the convention holds, by the cells that only one reading accepts."""
        lead = self.cells.share(np.isnan(self.without)) - self.cells.share(np.isnan(self.under))
        return bool(lead > 0) if lead else None

    def values(self, convention: bool | None) -> np.ndarray:
        """Each row's value. Unreadable cells are NaN."""
        return self.cells.spread(self.under if convention else self.without)

    def unreadable_rows(self, convention: bool | None) -> np.ndarray:
        """The rows that hold something which is not a value."""
        return np.flatnonzero(np.isnan(self.values(convention)) & (self.cells.codes >= 0))

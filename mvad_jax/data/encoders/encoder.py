"""What every encoder offers the detector layer."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

Features = Any
"""A float32 array, or a tuple of them, with one row per example. NaN marks a missing cell, 0 is
typical, and only a value far outside the training data lies beyond `scaling.LIMIT`."""


class Source(Protocol):
    """Checked input, still in the user's units."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: np.ndarray, /) -> Self: ...


class Reasons(NamedTuple):
    """The leading causes of each row's score. Every array is `(rows, top)`."""

    column: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    blame: np.ndarray
    typical: np.ndarray | None = None
    """Where `expected` is the column's typical value, and not the row's, if that is known."""

    @classmethod
    def joined(cls, parts: Sequence["Reasons"], axis: int) -> "Reasons":
        """Those of more rows along axis 0, or more causes along axis 1."""
        fields: list[Any] = [own for own in zip(*parts, strict=True) if own[0] is not None]
        return cls(*(np.concatenate(field, axis) for field in fields))


class Encoder(Protocol):
    """A fitted map from one kind of input to features."""

    @property
    def given(self) -> list[Any]:
        """The columns of the training data, whether they are used or not."""

    @property
    def used(self) -> list[Any]:
        """The columns that become features."""

    @property
    def left_out(self) -> dict[Any, str]:
        """The columns that are not used, each with the reason."""

    @property
    def file_shape(self) -> tuple[int, ...] | None:
        """What image files are brought to, if it reads images."""

    def read(self, data: Any) -> Any:
        """Check new data against the training data, and return it as a `Source`."""

    def encode(self, source: Any) -> Features:
        """The features of each row, whatever the other rows are."""

    def describe(self, source: Any, blame: Features, expected: Features, top: int) -> Reasons:
        """Turn each feature's blame and expected value into the user's columns and units."""


def largest(blame: np.ndarray, top: int) -> np.ndarray:
    """Indices of each row's `top` largest entries, largest first."""
    return np.argsort(-blame, axis=1, kind="stable")[:, :top]

"""Where a row's features lie, which of its slots are judged, and what is found of each."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from mvad_jax.methods.cellwise.quantiles import Quantiles
from mvad_jax.storable import storable

MOST_JUDGED, MOST_CLASSES = 64, 1024
SPARE_GROUP = -2
"""The lowest group is that of the spare slots, which see nothing and are hidden from all."""


@storable
class Blocks(NamedTuple):
    """How many slots of each kind a row has, and so where its features lie.

    The features are the measures, each class slot's rarity, the calendar places, the class codes,
    and then `log(1 + oddness)` of every slot. A bare matrix of measures has no oddness.
    """

    measures: int
    calendars: int = 0
    classes: int = 0
    slots: int = 0
    code_unit: float = 1.0

    @property
    def numbers(self) -> int:
        return self.measures + self.calendars

    def numbers_of(self, features: Any) -> Any:
        """The measures and the calendar places."""
        start = self.measures + self.classes
        parts = [features[:, : self.measures], features[:, start : start + self.calendars]]
        return features.__array_namespace__().concat(parts, axis=1)

    def codes_of(self, features: Any) -> Any:
        start = self.numbers + self.classes
        return (features[:, start : start + self.classes] / self.code_unit).round()

    def oddness_of(self, features: Any) -> Any:
        """As `log(1 + nats)`."""
        return features[:, -self.slots :] if self.slots else 0 * features

    def as_features(self, by_slot: Array, features: Array) -> Array:
        """One number for each slot, in the place of its oddness."""
        return jnp.pad(by_slot, ((0, 0), (features.shape[1] - by_slot.shape[1], 0)))


class Columns(NamedTuple):
    """What an encoder knows of its features."""

    blocks: Blocks
    class_sizes: np.ndarray
    groups: np.ndarray
    """For each slot of a number or a class. Those of one group are hidden from each other."""
    has_gaps: np.ndarray
    """For each slot of a number, whether NaN is a gap in its column, rather than unknown."""
    present: np.ndarray | None = None
    """For each slot, whether it is the table's own. None where there are no spare ones."""

    @classmethod
    def of_matrix(cls, width: int) -> "Columns":
        """Standardised numbers, and nothing else."""
        return cls(Blocks(width), np.zeros(0, int), np.arange(width), np.ones(width, bool))


@storable
class Judged(NamedTuple):
    """The slots that have a network, numbers first, and their own laws."""

    numbers: Int[Array, " numbers"]
    categories: Int[Array, " categories"]
    """Counted among the class slots."""
    quantiles: Quantiles
    gap_shares: Float[Array, " numbers"]
    """0 where a gap only means that nothing is known."""
    owners: Int[Array, " classes"]
    codes: Float[Array, " classes"]
    shares: Float[Array, " classes"]
    doubts: Float[Array, " classes"]
    """The least likelihood ratio of a class, since a few rows cannot show where it never occurs."""
    groups: Int[Array, " judged"]
    """Slots of one group are hidden from each other."""
    places: Int[Array, " slots"]
    """Each slot's place among the judged, or one past the last."""
    present: Float[Array, " slots"] | None = None
    """0 for a spare slot and 1 for the others, if any is spare."""


class Row(NamedTuple):
    """The judged cells of a batch, as the networks read them."""

    low: Float[Array, "n numbers"]
    high: Float[Array, "n numbers"]
    size: Float[Array, "n numbers"]
    observed: Bool[Array, "n numbers"]
    codes: Float[Array, "n categories"]
    trusted: Bool[Array, "n judged"]


class Verdict(NamedTuple):
    """For each judged cell: its probability given its row and in its column, and the likeliest."""

    in_row: Float[Array, "n judged"]
    in_column: Float[Array, "n judged"]
    expected: Float[Array, "n judged"]
    doubt: Float[Array, "n judged"]
    """The least that the ratio of the two is taken to be. It is 1 for what was never learnt."""


class Findings(NamedTuple):
    """For each slot: its share of the blame, the feature expected, and its chance given its row."""

    blame: Float[Array, "n slots"]
    expected: Float[Array, "n slots"]
    chance: Float[Array, "n slots"]
    score: Float[Array, " n"]

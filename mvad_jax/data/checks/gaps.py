"""Columns that have emptied."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from mvad_jax.data.checks.findings import Finding, exceeds, percent
from mvad_jax.data.checks.variation import Variation, likeness
from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.storable import storable


@storable
class GapProfile(NamedTuple):
    """The share of gaps in each used and watched column, or NaN where that is not known."""

    shares: np.ndarray
    variation: Variation

    @classmethod
    def fit(cls, sample: TypedTable, following: TypedTable | None) -> Self:
        gaps = sample.gaps().T
        kept = likeness(gaps, following.gaps().T) if following and gaps.any() else None
        return cls(gaps.mean(1), Variation.fit(gaps[:, None], np.ones_like(gaps), kept))

    def findings(self, sample: TypedTable, stands_for: float) -> Iterator[Finding]:
        shares, names = sample.gaps().mean(0), list(sample.layout.places)
        rows, known = self.variation.evidence(len(sample), stands_for), ~np.isnan(self.shares)
        usual = np.nan_to_num(self.shares) + self.variation.wander
        found = known & exceeds(shares, usual, rows, len(names), odds=np.where(shares < 1, 2, 1))
        if np.mean(shares == 1) > 0.5 and len(sample) > 1:  # Then no figures are needed.
            found |= (shares == 1) & ~known
        for at in np.flatnonzero(found):
            words = f"is empty in {percent(shares[at])} of the rows"
            if (unread := sample.words.get(names[at])) is not None and unread.counts.any():
                example = unread.texts[unread.counts.argmax()].as_py()[:40]
                words = f"is empty or unreadable, as {example!r} is, in {percent(shares[at])}"
                words += " of the rows"
            against = f", against {percent(self.shares[at])} in training" if known[at] else ""
            yield Finding("gaps", names[at], words + against, shares[at])

"""Categories that are new, stuck, or in another mix."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from mvad_jax.data.checks.findings import Finding, exceeds, percent
from mvad_jax.data.checks.variation import Variation, likeness
from mvad_jax.data.encoders.categories import CategoryEncoder
from mvad_jax.data.notices import listed
from mvad_jax.data.table import Name
from mvad_jax.storable import storable

if TYPE_CHECKING:
    from mvad_jax.data.columns.text import Distinct

_MANY = 30
_WATCHED = 8
_LEAST_SHIFT = 0.25
_VANISHED = 0.1


@storable
class CategoryProfile(NamedTuple):
    """What the encoder does not already hold of a column of categories."""

    turnover: float
    """In a column of many, the share of the last rows whose category no earlier row had."""
    variation: Variation

    @classmethod
    def fit(cls, cells: "Distinct", following: "Distinct | None") -> Self:
        codes, turnover = cells.codes, 0.0
        common = np.argsort(-cells.counts)[:_WATCHED]
        kept = following and likeness(codes[None], following.codes[None])
        if following and np.count_nonzero(cells.counts) > _MANY:
            earlier, last = np.split(codes, [len(codes) * 3 // 4])
            turnover = float(np.mean(~np.isin(last, earlier)))
        return cls(
            turnover, Variation.fit((codes == common[:, None])[None], codes[None] >= 0, kept)
        )

    @classmethod
    def of_encoder(cls, known: CategoryEncoder) -> Self:
        """For an older model file, which says nothing of the rows' order."""
        return cls(0.0, Variation(np.array([known.filled]), np.ones(1), np.zeros(1)))

    def finding(
        self, name: Name, known: CategoryEncoder, cells: "Distinct", stands_for: float, tests: int
    ) -> Finding | None:
        from mvad_jax.data.columns.calendar_parts import names_cycle
        from mvad_jax.data.columns.roles import names_a_key

        if not (filled := cells.counts.sum()) or not known.filled:
            return None
        ranks = known.ranks(cells)
        shares = np.bincount(ranks, cells.counts, len(known.keys) + 1) / filled
        (shares, new), usual = np.split(shares, [-1]), known.counts / known.filled
        wander, present = self.variation.wander[0], filled / len(cells.codes)

        def spellings(chosen: Any) -> list[str]:
            order = np.argsort(-cells.counts * chosen, kind="stable")[: np.count_nonzero(chosen)]
            return [repr(text[:40]) for text in cells.texts.take(order).to_pylist()]

        # Good and Turing's estimate, for categories that training saw once or never.
        rare = 1 - usual.sum() + (2 * np.sum(known.counts == 2) + 1) / known.filled
        rows = self.variation.evidence(filled, stands_for)[0]
        many = len(known.keys) > _MANY
        if exceeds(new[0], max(rare, self.turnover), rows if many else filled, tests):
            if many and names_a_key(name):
                return None
            words = f"holds new categories in {percent(new[0])} of its cells"
            words += f": {listed(spellings(ranks == len(known.keys)), 3)}"
            return Finding("new categories", name, words, new[0] * present)

        tests *= min(len(usual), _WATCHED)
        stuck = (shares == 1) & (filled >= _WATCHED)
        more = exceeds(shares, usual + wander + _LEAST_SHIFT * ~stuck, rows, tests, 1, 0)
        allowed = np.where((shares == 0) & (usual > _VANISHED), usual / 4, _LEAST_SHIFT)
        fewer = exceeds(1 - shares, 1 - usual + wander + allowed, rows, tests, 1, 0)
        if not (more | fewer).any() or names_cycle(cells):
            return None
        at = np.argmax(np.abs(shares - usual) * (more if more.any() else fewer))
        (text,) = spellings(ranks == at)[:1] or [repr((known.labels[at:] or known.keys[at:])[0])]
        words = f"{text} in {percent(shares[at])} of its cells"
        words += f", against {percent(usual[at])} in training"
        if shares[at] > 0.95:
            return Finding("stuck", name, f"is stuck at {words}", shares[at] * present)
        return Finding("shift", name, f"is {words}", abs(shares[at] - usual[at]) * present)

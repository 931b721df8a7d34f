"""What a fit records of its rows, and the comparison of a later batch with that."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from mvad_jax.data.checks import dates
from mvad_jax.data.checks.categories import CategoryProfile
from mvad_jax.data.checks.findings import Finding, percent
from mvad_jax.data.checks.gaps import GapProfile
from mvad_jax.data.checks.numbers import Centres, NumberProfile
from mvad_jax.data.checks.order import Order, order_of
from mvad_jax.data.checks.repeats import NO_KEY, Copies, Repetition
from mvad_jax.data.checks.survey import Survey, sampled_rows, tables_of
from mvad_jax.data.checks.variation import Variation
from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.encoders.encoder import Encoder
from mvad_jax.data.encoders.tables import ColumnEncoder, TableEncoder
from mvad_jax.data.encoders.views import table_encoders
from mvad_jax.data.table import Name
from mvad_jax.storable import storable

_STRETCH_SAMPLES = 4
_MOST_IMAGES = 256


@storable
class TableProfile(NamedTuple):
    """Of one table or view. It holds no cell of a column that is left out."""

    order: Order
    gaps: GapProfile
    numbers: NumberProfile | Centres | None
    categories: list[CategoryProfile]
    wild: dict[Name, float]
    clocks: list[Name]

    @classmethod
    def fit(cls, table: TypedTable) -> Self:
        order, rows = order_of(table), sampled_rows(len(table), table)
        rows = rows[::-1] if order.newest_first else rows
        # How a table happens to be sorted says nothing of how the next one may differ.
        following = None if order.kind == "sorted" else table[(rows + 1) % len(table)]
        sample, none = table[rows], [None] * len(table.categories)
        pairs = zip(sample.categories, following.categories if following else none, strict=True)
        return cls(
            order,
            GapProfile.fit(sample, following),
            NumberProfile.fit(sample, following) if table.layout.numbers else None,
            [CategoryProfile.fit(*pair) for pair in pairs],
            dates.wild_shares(sample),
            dates.ticking(sample, following),
        )

    @classmethod
    def of_encoder(cls, encoder: ColumnEncoder, rows: int) -> Self:
        """As much as can be told from an encoder that was fitted on so many rows."""
        layout, known = encoder.layout, encoder.vocabularies
        gaps = np.full(len(layout.places), np.nan)
        for name, own in zip(layout.categories, known, strict=True):
            gaps[layout.places[name]] = 1 - own.filled / rows
        ones = np.ones(len(gaps))
        scaling = encoder.scaling if isinstance(encoder, TableEncoder) else None
        return cls(
            Order(),
            GapProfile(gaps, Variation(rows * ones, ones, 0 * ones)),
            Centres(scaling.centre, scaling.scale) if scaling else None,
            [*map(CategoryProfile.of_encoder, known)],
            {},
            [],
        )

    def findings(
        self, encoder: ColumnEncoder, sample: TypedTable, stands_for: float
    ) -> Iterator[Finding]:
        yield from self.gaps.findings(sample, stands_for)
        if self.numbers:
            yield from self.numbers.findings(sample, stands_for)
        columns = encoder.layout.categories, encoder.vocabularies, sample.categories
        for own, name, known, cells in zip(self.categories, *columns, strict=True):
            if found := own.finding(name, known, cells, stands_for, len(self.categories)):
                yield found
        yield from dates.findings(sample, self.wild, self.clocks)


@storable
@dataclasses.dataclass(frozen=True)
class Profile:
    """Of any input. Its `tables` are by view, or under None."""

    tables: Mapping[Any, TableProfile]
    rows: Repetition
    keys: Mapping[tuple[Any, Name], Repetition]
    """Of the identifiers, by view and column."""

    @classmethod
    def fit(cls, source: Any, density: float = 1.0) -> Self:
        """`source` may be an even sample, of this share of the rows."""
        tables = {view: TableProfile.fit(table) for view, table in tables_of(source).items()}
        # Copies often stand side by side, where a scattered sample would miss them.
        count = min(len(source), _STRETCH_SAMPLES * len(sampled_rows(len(source), source)))
        count = count if tables else min(count, _MOST_IMAGES)
        stretch = Survey.of(source if count == len(source) else source[np.arange(count)])
        numbers = [own.numbers for own in tables.values() if isinstance(own.numbers, NumberProfile)]
        commonest = [np.maximum(own.zeros, own.commonest).clip(1e-9) for own in numbers]
        # The root allows for columns that follow from each other.
        chance = np.exp(sum(np.log(shares).sum() for shares in commonest) / 2)
        keys = {
            key: Repetition.fit(own[own != NO_KEY], 1.0, density)
            for key, own in stretch.keys.items()
        }
        return cls(
            tables, Repetition.fit(stretch.prints, float(chance) if tables else 0.0, density), keys
        )

    @classmethod
    def of_encoder(cls, encoder: Encoder, scores: np.ndarray, rows: int) -> Self:
        """For a model file without one. Training rows that were equal had equal `scores`."""
        encoders = table_encoders(encoder).items()
        tables = {view: TableProfile.of_encoder(own, rows) for view, own in encoders}
        return cls(tables, Repetition.fit(scores), {})

    @property
    def is_series(self) -> bool:
        return any(own.order.is_series for own in self.tables.values())

    def lateness(self, source: Any) -> np.ndarray | None:
        """How late each training row comes, if they depend on their neighbours."""
        for view, table in tables_of(source).items():
            if (order := self.tables[view].order).is_series:
                return order.lateness(table)
        return None

    def findings(self, encoder: Encoder, survey: Survey) -> Iterator[Finding]:
        """All but those about the flags."""
        copies, sample, rows, surplus = survey.copies, survey.sample, len(survey.prints), 0
        if self.rows.is_exceeded_by(copies):
            surplus = copies.surplus
            words = f"{_rows_repeat(surplus)} an earlier row ({percent(surplus / rows)}, against "
            words += f"{percent(self.rows.share)} in training)"
            words += f"; one row occurs {copies.most:,} times" if copies.most > 2 else ""
            yield Finding("duplicate rows", None, words, surplus / rows)
            # The copies are one fault, and not a stuck value in every column.
            once = np.unique(survey.prints[survey.rows], return_index=True)[1]
            sample = sample and sample[np.sort(once)]
        yield from self._repeated_keys(survey, surplus)
        encoders = table_encoders(encoder)
        for view, table in tables_of(sample).items():
            found = self.tables[view].findings(encoders[view], table, (rows - surplus) / len(table))
            yield from (finding._replace(view=view) for finding in found)

    def _repeated_keys(self, survey: Survey, told: int) -> Iterator[Finding]:
        """Unless the duplicate rows that were `told` of are all there is to them."""
        for (view, name), prints in survey.keys.items():
            if (usual := self.keys.get((view, name))) is None:
                continue
            from mvad_jax.data.columns.roles import names_a_key

            copies = Copies.among(prints[prints != NO_KEY])
            unique = not usual.surplus and usual.density == 1 and names_a_key(name)
            if copies.surplus > told and (unique or usual.is_exceeded_by(copies)):
                rows = f"{copies.surplus:,} row{'s' * (copies.surplus > 1)}"
                words = f"repeats an earlier value in {rows}, against {percent(usual.share)}"
                share = copies.surplus / len(prints)
                yield Finding("duplicate keys", name, f"{words} in training", share, view)


def _rows_repeat(count: int) -> str:
    return "1 row repeats" if count == 1 else f"{count:,} rows repeat"

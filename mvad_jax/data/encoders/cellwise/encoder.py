"""The fitted encoder, whose features lie as `methods.cellwise.records.Blocks` describes."""

import dataclasses
import functools
from typing import Any, NamedTuple, Self

import numpy as np

from mvad_jax.cores import in_threads, stretches
from mvad_jax.data.columns.layout import Layout
from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.encoders.categories import CategoryEncoder
from mvad_jax.data.encoders.cellwise.classes import Classes
from mvad_jax.data.encoders.cellwise.excuses import (
    FEWEST_ROWS,
    LEVELS,
    Excuse,
    by_chance,
    find_excuses,
)
from mvad_jax.data.encoders.cellwise.scarcity import PLAINLY_ODD, SUSPECT, by_share, scarcity
from mvad_jax.data.encoders.cellwise.slots import Slots
from mvad_jax.data.encoders.cellwise.tails import Tails
from mvad_jax.data.encoders.encoder import Reasons, largest
from mvad_jax.data.encoders.scaling import LIMIT
from mvad_jax.data.encoders.tables import ColumnEncoder, TableEncoder, typical_of
from mvad_jax.numerics.ordered import cells_where
from mvad_jax.storable import storable

CODE_UNIT = 1 / 32
"""A class's code is a multiple of this, which keeps it exact and within range."""

_BLOCK_ROWS, _BLOCK_CELLS = 1024, 2**18
_EXCUSE_CELLS = 2**21
_MOST_EXCUSING = 64
_FEW_SLOTS = 64
_SCATTERED_SHARE = 0.15
_MOST_CODED = 20


@storable
class Absences(NamedTuple):
    """The oddness of a gap and of a word in each column that has a whole-cell slot."""

    gap: np.ndarray
    word: np.ndarray
    empty_row: float


@storable
@dataclasses.dataclass(frozen=True)
class CellEncoder(ColumnEncoder):
    """Measures, the rarity of each class, calendar places, class codes, and each slot's oddness.

    Oddness judges a cell by its own column alone. It is kept as `log(1 + nats)`.
    """

    layout: Layout
    slots: Slots
    measures: TableEncoder
    tails: Tails
    spans: np.ndarray
    """Of each calendar slot, its first and last value. Nothing is known of a time beyond them."""
    classes: list[Classes]
    absences: Absences
    excuses: list[Excuse]
    by_chance: float = 0.0
    """So much of any oddness is to be expected among this many columns."""

    @classmethod
    def fit(cls, table: TypedTable, clean: bool = False) -> Self:
        slots = Slots.fit(table)
        measured = slots.measured(table)
        encoder = cls(
            table.layout,
            slots,
            TableEncoder.fit(TypedTable(Layout.of_matrix(measured.shape[1]), measured)),
            Tails.fit(measured, clean),
            np.array([_span(slot.numbers(table)) for slot in slots.calendars]).reshape(-1, 2),
            [Classes.fit(slot.categories(table)) for slot in slots.classes],
            _fit_absences(table),
            [],
        )
        sample = table[np.arange(0, len(table), len(table) * len(slots.all) // _EXCUSE_CELLS + 1)]
        return encoder._with_excuses(sample, clean)

    @property
    def vocabularies(self) -> list[CategoryEncoder]:
        return [own.categories for own in self.classes[: len(self.layout.categories)]]

    def encode(self, table: TypedTable) -> np.ndarray:
        features, oddness, levels = self._read(table, {excuse.by for excuse in self.excuses})
        unexcused = {excuse.slot: oddness[:, excuse.slot].copy() for excuse in self.excuses}
        for slot, by, level, usual in self.excuses:
            rows = levels[by] == level
            oddness[rows, slot] = (unexcused[slot][rows] - usual).clip(0, oddness[rows, slot])

        def compress(block: np.ndarray) -> None:
            odd = cells_where(block > 0)  # Few cells are.
            block[odd] = np.log1p((block[odd] - self.by_chance).clip(0)).clip(max=LIMIT)

        in_threads(compress, [oddness[rows] for rows in _blocks(oddness)])
        return features

    def describe(
        self, table: TypedTable, blame: np.ndarray, expected: np.ndarray, top: int
    ) -> Reasons:
        """Both `blame` and `expected` stand in the place of each slot's oddness."""
        blame, expected = (own[:, -len(self.slots.all) :] for own in (blame, expected))
        column_blame = np.zeros((len(table), len(self.layout.places)))
        np.add.at(column_blame.T, self._owners, blame.T)
        chosen = largest(column_blame, top)
        slots = np.empty(chosen.shape, int)
        for place, columns in enumerate(chosen.T):
            slots[:, place] = np.where(self._owners == columns[:, None], blame, -1).argmax(1)
        seen, usual = np.empty((2, *chosen.shape), object)
        numbers = self.measures.numbers(expected[:, : len(self.slots.measures)])
        for at in np.unique(slots):
            rows, places = np.nonzero(slots == at)
            name = self.slots.all[at].column
            held = table[rows]
            values = numbers[rows, at] if at < numbers.shape[1] else expected[rows, at]
            seen[rows, places], usual[rows, places] = (
                held.shown(name),
                self._usual(at, held, values),
            )
        names = np.array(list(self.layout.places), object)
        typical = (slots < numbers.shape[1]) & (np.take_along_axis(expected, slots, 1) == 0)
        ranked = np.take_along_axis(column_blame, chosen, 1)
        return Reasons(names[chosen], seen, usual, ranked, typical)

    def _usual(self, at: int, table: TypedTable, values: np.ndarray) -> Any:
        slot, first_class = self.slots.all[at], self.slots.first_class
        if slot.kind == "watched":
            return typical_of(self.layout, slot.column)
        if at >= first_class:
            codes = (values / CODE_UNIT).round().astype(int)
            return self.classes[at - first_class].expected(slot.categories(table), codes)
        if at >= len(self.slots.measures):
            first, last = self.spans[at - len(self.slots.measures)]
            values = first + values.astype(float).clip(0, 1) * (last - first)
        return slot.expected(table, values)

    def _with_excuses(self, sample: TypedTable, clean: bool) -> Self:
        coded = self._coded(self.slots.measured(sample))
        excuses = find_excuses(*self._read(sample, coded)[1:]) if coded else []
        encoder = dataclasses.replace(self, excuses=excuses)
        # Clean rows set a threshold that allows for chance, and the oddness still helps to rank.
        if clean or len(self.slots.all) <= _FEW_SLOTS:
            return encoder
        oddness = np.expm1(encoder.encode(sample)[:, -len(self.slots.all) :])
        return dataclasses.replace(encoder, by_chance=by_chance(oddness))

    def _read(
        self, table: TypedTable, coded: set[int]
    ) -> tuple[np.ndarray, np.ndarray, dict[int, np.ndarray]]:
        """The features, a view of their oddness in nats and unexcused, and the `coded` levels."""
        slots, measured = self.slots, self.slots.measured(table)
        widths = [*map(len, (slots.measures, slots.classes, slots.calendars, slots.classes))]
        features = np.zeros((len(table), sum(widths) + len(slots.all)), np.float32)
        values, rarity, places, codes, oddness = np.split(features, np.cumsum(widths), 1)

        def measure(rows: slice) -> None:
            block = np.ascontiguousarray(measured[rows])
            encoded = self.measures.encode(TypedTable(self.measures.layout, block))
            encoded.clip(-LIMIT, LIMIT, out=values[rows])
            self.tails.oddness(block, out=oddness[rows, : block.shape[1]])

        in_threads(measure, _blocks(measured))
        for at, (slot, (first, last)) in enumerate(zip(slots.calendars, self.spans, strict=True)):
            times = slot.numbers(table)
            known = (times >= first) & (times <= last)
            places[:, at] = np.where(known, (times - first) / max(last - first, 1), np.nan)
        levels = {at: _levels(measured[:, at]) for at in sorted(coded) if at < slots.first_class}
        for at, (slot, own) in enumerate(zip(slots.classes, self.classes, strict=True)):
            place, reading = slots.first_class + at, own.read(slot.categories(table))
            codes[:, at], rarity[:, at] = reading.codes * CODE_UNIT, reading.rarity
            oddness[:, place] = reading.oddness
            if place in coded:
                levels[place] = reading.codes
        self._mark_absences(table, oddness)
        return features, oddness, levels

    def _mark_absences(self, table: TypedTable, oddness: np.ndarray) -> None:
        """Add the gaps, the words among numbers, and what lies beyond a fence."""
        slots, (rows, columns) = self._whole_cells, cells_where(table.gaps())
        empty = _are_empty(table, rows, columns)[rows] * self.absences.empty_row
        oddness[rows, slots[columns]] = np.maximum(self.absences.gap[columns], empty)
        for name, words in table.words.items():
            at = self.layout.places[name]
            worded = words.codes >= 0
            oddness[worded, slots[at]] = self.absences.word[at]
        for name, fence in self.layout.fences.items():
            excess = fence.excess(table.column(name))
            oddness[excess > 0, slots[self.layout.places[name]]] = PLAINLY_ODD * (
                1 + excess[excess > 0]
            )

    def _coded(self, measured: np.ndarray) -> set[int]:
        """The slots whose levels may excuse others: classes, and small whole numbers."""
        first_class = self.slots.first_class
        coded = np.flatnonzero(_are_levels(measured).sum(0) >= FEWEST_ROWS)
        classes = range(first_class, first_class + len(self.classes))
        return set([*classes, *coded.tolist()][:_MOST_EXCUSING])

    @functools.cached_property
    def _owners(self) -> np.ndarray:
        """Each slot's column."""
        return np.array([self.layout.places[slot.column] for slot in self.slots.all])

    @functools.cached_property
    def _whole_cells(self) -> np.ndarray:
        """Each column's whole-cell slot."""
        whole = np.flatnonzero([slot.is_whole_cell for slot in self.slots.all])
        return whole[np.argsort(self._owners[whole])]


def _fit_absences(table: TypedTable) -> Absences:
    gaps, rows, used = cells_where(table.gaps()), len(table), len(table.layout.used)
    names = table.layout.places
    words = np.array([table.words[n].counts.sum() if n in table.words else 0 for n in names])
    # Empty rows are odd however many they are, unless the columns' own gaps would make them.
    empty = _are_empty(table, *gaps).sum()
    counts = np.bincount(gaps[1], minlength=len(names)) - words
    expected = rows * np.prod((counts[:used] - empty).clip(0) / rows) if used > 1 else empty
    gap = scarcity(counts, rows)
    # Gaps that are rare in every column can still be a habit of the table.
    scattered = len(np.unique(gaps[0][gap[gaps[1]] > SUSPECT]))
    gap = np.minimum(gap, by_share(scattered, rows, _SCATTERED_SHARE))
    return Absences(gap, scarcity(words, rows, 0.1), float(scarcity(expected, rows)))


def _span(values: np.ndarray) -> tuple[float, float]:
    values = values[~np.isnan(values)]
    return (values.min(), values.max()) if values.size else (0, 0)


def _are_empty(table: TypedTable, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Which rows have nothing in any used column, if the gaps lie in these places."""
    used = len(table.layout.used)
    return np.bincount(rows[columns < used], minlength=len(table)) == used


def _blocks(matrix: np.ndarray) -> list[slice]:
    """Rows that fit the cache, but enough of them to outweigh any work for each column."""
    rows, width = matrix.shape
    return stretches(rows, width, max(_BLOCK_CELLS, _BLOCK_ROWS * width))


def _are_levels(numbers: np.ndarray) -> np.ndarray:
    return (numbers >= 0) & (numbers <= _MOST_CODED) & (numbers == np.floor(numbers))


def _levels(numbers: np.ndarray) -> np.ndarray:
    return np.where(_are_levels(numbers), numbers, LEVELS - 1).astype(int)

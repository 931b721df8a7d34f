"""A table's columns as slots, each of which holds one number or one class.

A date fills several: its time of day, its weekday, its season, its place in time, and its delay
after another date.
"""

import calendar
import dataclasses
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from mvad_jax.data.columns.cycles import DAY, PERIODS, covered_cycles
from mvad_jax.data.columns.layout import Layout
from mvad_jax.data.columns.typed import TypedTable, moment_texts
from mvad_jax.data.encoders.dates import place_in_cycle
from mvad_jax.data.table import Name
from mvad_jax.storable import storable

if TYPE_CHECKING:
    from mvad_jax.data.columns.text import Distinct

_FEWEST_YEARS = 5
_SAMPLE_ROWS = 20_000
_ROLES = {
    "measures": ("number", "hour", "delay"),
    "calendars": ("calendar", "moment", "season"),
    "classes": ("category", "weekday"),
    "watched": ("watched",),
}
_WHOLE_CELL = ("number", "calendar", "moment", "category", "watched")


@storable
class Slot(NamedTuple):
    """One reading of a column."""

    column: Name
    kind: str
    origin: Any = None
    """For a delay, the earlier date's column. For an hour, the second at which the day starts."""

    @property
    def is_whole_cell(self) -> bool:
        """Each column has one such slot, which also answers for its gaps and wild values."""
        return self.kind in _WHOLE_CELL

    def numbers(self, table: TypedTable) -> np.ndarray:
        values = table.tame(self.column)
        if self.kind == "delay":
            return (values - table.tame(self.origin)) / DAY
        if self.kind == "hour":
            return (values - self.origin) % DAY / 3600
        return values % PERIODS["year"] if self.kind == "season" else values

    def categories(self, table: TypedTable) -> "Distinct":
        if self.kind == "category":
            return table.column(self.column)
        import pyarrow as pa

        from mvad_jax.data.columns.text import counted

        days = (table.tame(self.column) // DAY + calendar.THURSDAY) % 7
        return counted(pa.array(calendar.day_name), np.nan_to_num(days, nan=-1).astype(int))

    def expected(self, table: TypedTable, numbers: np.ndarray) -> np.ndarray:
        """What these values of the slot mean in its column."""
        if self.kind in ("hour", "season"):
            cycle = "day" if self.kind == "hour" else "year"
            seconds = numbers * 3600 + self.origin if self.kind == "hour" else numbers
            return np.array([place_in_cycle(cycle, s / PERIODS[cycle] % 1) for s in seconds])
        if self.kind == "delay":
            numbers = table.tame(self.origin) + numbers * DAY
        if table.layout.kind_of(self.column) != "date":
            return numbers.round() if self.kind == "calendar" else numbers
        timed = (table.tame(self.column) % DAY > 0) & ((self.kind == "delay") | (numbers < DAY))
        return moment_texts(np.where(timed, numbers.round(), (numbers / DAY).round() * DAY))


@storable
@dataclasses.dataclass(frozen=True)
class Slots:
    """Measures; places in the calendar; classes; and columns that are only watched."""

    measures: list[Slot]
    calendars: list[Slot]
    classes: list[Slot]
    watched: list[Slot]

    @classmethod
    def fit(cls, table: TypedTable) -> Self:
        layout, sample = (
            table.layout,
            table[np.arange(0, len(table), len(table) // _SAMPLE_ROWS + 1)],
        )
        slots = [Slot(n, "calendar" if n in layout.fences else "number") for n in layout.numbers]
        slots += [Slot(name, "category") for name in layout.categories]
        slots += [slot for at in range(len(layout.dates)) for slot in _date_slots(sample, at)]
        slots += [
            Slot(n, "calendar" if _spans_years(sample, n) else "watched") for n in layout.watched
        ]
        return cls(*([slot for slot in slots if slot.kind in kinds] for kinds in _ROLES.values()))

    @functools.cached_property
    def all(self) -> list[Slot]:
        return [*self.measures, *self.calendars, *self.classes, *self.watched]

    @property
    def first_class(self) -> int:
        """Where the classes begin among `all`."""
        return len(self.measures) + len(self.calendars)

    def measured(self, table: TypedTable) -> np.ndarray:
        """The measures, as a matrix."""
        plain = self._plain(table.layout) if table.layout.fences else slice(None)
        derived = [slot.numbers(table) for slot in self._derived]
        numbers = table.numbers[:, plain]
        return np.column_stack([numbers, *derived]) if derived else numbers

    @functools.cached_property
    def _derived(self) -> list[Slot]:
        return [slot for slot in self.measures if slot.kind != "number"]

    @staticmethod
    def _plain(layout: Layout) -> Any:
        plain = [name not in layout.fences for name in layout.numbers]
        return slice(None) if all(plain) else np.array(plain)


def _date_slots(table: TypedTable, at: int) -> Iterator[Slot]:
    name = table.layout.dates[at]
    moments = table.tame(name)
    filled, cycles = moments[~np.isnan(moments)], covered_cycles(moments)
    yield Slot(name, "moment")
    if "day" in cycles:  # The day starts at its quietest, so that a night shift is not cut in two.
        hours = np.bincount((filled % DAY // 3600).astype(int), minlength=24)
        quiet = np.sum([np.roll(hours, shift) for shift in range(-2, 3)], 0).argmin()
        yield Slot(name, "hour", int(quiet) * 3600 + 1800)
    if "week" in cycles:
        yield Slot(name, "weekday")
    if "year" in cycles and np.ptp(filled) > 1.9 * PERIODS["year"]:  # Else it may be a trend.
        yield Slot(name, "season")
    delays = {other: _spread(moments - table.tame(other)) for other in table.layout.dates[:at]}
    if delays and delays[other := min(delays, key=delays.__getitem__)] < _spread(moments) / 4:
        yield Slot(name, "delay", other)


def _spread(values: np.ndarray) -> float:
    values = values[~np.isnan(values)]
    return float(np.ptp(np.quantile(values, (0.1, 0.9)))) if len(values) > 10 else np.inf


def _spans_years(table: TypedTable, name: Name) -> bool:
    """With fewer years, a row's year would mostly tell which of its months have passed."""
    if table.layout.left_out[name] != "calendar year":
        return False
    years = table.tame(name)
    return len(np.unique(years[~np.isnan(years)])) >= _FEWEST_YEARS

"""Numbers that are stuck, have shifted, or have changed their unit.

Zeros are counted apart from the other values, since no change of unit moves them. Matrices here
have a line for each column.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from mvad_jax.data.checks.findings import Finding, exceeds, percent, surprise_needed
from mvad_jax.data.checks.variation import PARTS, Variation, likeness, part_sums
from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.notices import figure_text, just_apart
from mvad_jax.storable import storable

_LEVELS = np.array([0.005, *np.arange(1, 16) / 16, 0.995])
_LOWER, _MIDDLE, _UPPER = 4, 8, 12
_FEWEST_VALUES = 8
_LEAST_STUCK = 0.15
_LEAST_SHIFT, _LEAST_UNIT_SHIFT, _LEAST_FACTOR = 0.27, 0.1, 1.4
_TREND_REACH = 3
_FAR_SCALES = 3
_HUGE = 1e300


class _Summary(NamedTuple):
    filled: np.ndarray
    zeros: np.ndarray
    others: np.ndarray
    """The values that are not zero, in rising order, with NaN after them."""
    counts: np.ndarray
    knots: np.ndarray
    commonest: np.ndarray
    repeats: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray) -> Self:
        zero, every = columns == 0, np.arange(len(columns))
        others = np.where(zero, np.nan, columns)
        others.sort()
        zeros, counts = zero.sum(1), np.count_nonzero(others == others, 1)
        knots = others[every[:, None], (counts[:, None] * _LEVELS).astype(int)]
        places = np.arange(columns.shape[1], dtype=np.int16)
        begins = np.zeros(others.shape, np.int16)
        np.multiply(others[:, 1:] != others[:, :-1], places[1:], out=begins[:, 1:])
        runs = places - np.maximum.accumulate(begins, 1)
        ends = runs.argmax(1)
        repeats = np.minimum(runs[every, ends] + 1, counts)
        return cls(zeros + counts, zeros, others, counts, knots, others[every, ends], repeats)

    @property
    def fractional(self) -> np.ndarray:
        return np.count_nonzero(self.others > np.floor(self.others), 1) / self.counts.clip(1)


@storable
class NumberProfile(NamedTuple):
    """Each number column's share of zeros, and the quantiles of its other values."""

    zeros: np.ndarray
    commonest: np.ndarray
    """The share of the commonest value but zero."""
    knots: np.ndarray
    whole: np.ndarray
    trend: np.ndarray
    """1 for a column that rose throughout the training rows, -1 for one that fell, or 0."""
    of_repeats: Variation
    of_values: Variation

    @classmethod
    @np.errstate(invalid="ignore", over="ignore")
    def fit(cls, sample: TypedTable, following: TypedTable | None) -> Self:
        columns = _columns(sample)
        own, known = _Summary.of(columns), columns == columns
        zero, filled = columns == 0, own.filled.clip(1)
        valued = known & ~zero
        lower, middle, upper = own.knots[:, [_LOWER, _MIDDLE, _UPPER]].T[..., None]
        below = (
            np.stack([columns < lower, columns <= middle, columns <= upper], 1) & valued[:, None]
        )
        same = close = None
        trend = np.zeros(len(columns), np.int8)
        if following:
            after = _columns(following)
            same = likeness(*(np.where(x == x, x, np.inf) for x in (columns, after)))
            # Sheppard's formula gives the correlation from how often a value keeps to its side.
            close = np.sin(
                np.pi / 2 * np.maximum(likeness(columns <= middle, after <= middle), same)
            )
            ranks = part_sums(below.sum(1, dtype=np.int8)) / part_sums(valued).clip(1)
            steps, fall = np.diff(ranks), ranks[:, 0] - ranks[:, PARTS - 1]
            steady = (steps * np.sign(fall)[:, None] < 0.1).all(1) & (np.abs(fall) > 2)
            trend = (np.sign(fall) * steady).astype(np.int8)
        return cls(
            own.zeros / filled,
            own.repeats / filled,
            own.knots,
            own.fractional == 0,
            trend,
            Variation.fit(zero[:, None], known, same),
            Variation.fit(below, valued, close),
        )

    def findings(self, sample: TypedTable, stands_for: float) -> Iterator[Finding]:
        """At most one for each column. Months, hours and the like may hold anything."""
        layout = sample.layout
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            new = _Summary.of(_columns(sample))
            tests = self._stuck, self._moved, self._lost_zeros, self._fractions
            found = {own.column: own for test in tests[::-1] for own in test(new, stands_for)}
        for at, own in sorted(found.items()):  # The tests name columns by their position.
            if (name := layout.numbers[at]) not in layout.fences:
                yield own._replace(column=name, share=own.share * new.filled[at] / len(sample))

    def _stuck(self, new: _Summary, stands_for: float) -> Iterator[Finding]:
        rows, wander = self.of_repeats.evidence(new.filled, stands_for), self.of_repeats.wander
        for values, counts, usual in (
            (0 * wander, new.zeros, self.zeros),
            (new.commonest, new.repeats, self.commonest),
        ):
            shares = counts / new.filled.clip(1)
            odds, floor = np.where(shares < 1, 3, 1), _LEAST_STUCK * (shares < 1)
            found = exceeds(shares, usual + wander, rows, len(rows), odds, floor)
            for at in np.flatnonzero(found & (counts >= _FEWEST_VALUES)):
                words = f"is stuck at {figure_text(values[at], 6)} in {percent(shares[at])}"
                most = "at most " if values[at] else ""
                words += f" of its cells, against {most}{percent(usual[at])} in training"
                yield Finding("stuck", at, words, shares[at])

    def _moved(self, new: _Summary, stands_for: float) -> Iterator[Finding]:
        columns, wander = len(self.knots), self.of_values.wander
        low, high = self.knots[:, 0], self.knots[:, -1]
        span = np.where(high > low, high - low, np.abs(high))
        # Casting to float32 must not carry a common value past its own knot.
        slack = np.minimum(1e-6 * np.abs(self.knots), 1e-3 * span[:, None])
        under, upto = (_shares_below(new, self.knots + way * slack) for way in (-1, 1))
        distance = np.maximum(under - _LEVELS, _LEVELS - upto).max(1)  # Kolmogorov and Smirnov's.
        rows = self.of_values.evidence(new.counts, stands_for)
        beyond_chance = distance > wander + np.sqrt(surprise_needed(columns) / 2 / rows)

        margin = span * (0.1 + wander / 2)
        ends = _shares_below(new, np.column_stack([low - margin, high + margin]))
        # A counter goes on from about where it stopped.
        reach = _TREND_REACH * span
        rises_on = (self.trend > 0) & (new.knots[:, 0] < high + reach)
        falls_on = (self.trend < 0) & (new.knots[:, -1] > low - reach)
        beyond_chance &= ~(
            rises_on & (new.knots[:, 0] > low) | falls_on & (new.knots[:, -1] < high)
        )
        outside = ends[:, 0] * ~falls_on + (1 - ends[:, 1]) * ~rises_on
        usual = 0.01 + 4 / self.of_values.rows.clip(1)
        strayed = exceeds(outside, usual, new.counts, columns, floor=0.03)

        enough = np.minimum(new.counts, self.of_values.rows) >= _FEWEST_VALUES
        for at in np.flatnonzero(enough & (strayed | beyond_chance)):
            factor = _factor(self.knots[at], new.knots[at])
            shifted = beyond_chance[at] and distance[at] > _LEAST_SHIFT
            now, before = just_apart(new.knots[at, _MIDDLE], self.knots[at, _MIDDLE])
            typical = f"is typically {now}, against {before} in training"
            if factor and distance[at] > _LEAST_UNIT_SHIFT:
                yield Finding("unit", at, f"{typical}: {_as_factor(factor)}", 1.0, factor=factor)
            elif strayed[at] and outside[at] < 0.5:
                words = f"lies far outside its usual range, {_between(low[at], high[at])},"
                yield Finding(
                    "shift", at, f"{words} in {percent(outside[at])} of its cells", outside[at]
                )
            elif strayed[at] or shifted:
                now, before = (_between(*k[at, [_LOWER, _UPPER]]) for k in (new.knots, self.knots))
                words = f"has shifted: its middle half is {now}, against {before} in training"
                yield Finding("shift", at, words, 1.0)

    def _lost_zeros(self, new: _Summary, stands_for: float) -> Iterator[Finding]:
        shares, rows = new.zeros / new.filled, self.of_repeats.evidence(new.filled, stands_for)
        usual = 1 - self.zeros + self.of_repeats.wander + _LEAST_SHIFT
        for at in np.flatnonzero(exceeds(1 - shares, usual, rows, len(rows), 1, 0)):
            words = f"is 0 in {percent(shares[at])} of its cells"
            yield Finding(
                "shift", at, f"{words}, against {percent(self.zeros[at])} in training", 1.0
            )

    def _fractions(self, new: _Summary, stands_for: float) -> Iterator[Finding]:
        shares, usual = new.fractional, 3 / self.of_values.rows.clip(1)
        for at in np.flatnonzero(self.whole & exceeds(shares, usual, new.counts, len(shares))):
            words = f"holds fractions in {percent(shares[at])} of its cells"
            yield Finding(
                "fractions", at, f"{words}, and held whole numbers in training", shares[at]
            )


class Centres(NamedTuple):
    """The medians and deviations, which are all that an older model file holds of its numbers."""

    centre: np.ndarray
    scale: np.ndarray

    def findings(self, sample: TypedTable, stands_for: float) -> Iterator[Finding]:
        columns = _columns(sample)
        with np.errstate(invalid="ignore", over="ignore"):
            steps = (columns - self.centre[:, None]) / self.scale[:, None]
        filled = np.count_nonzero(columns == columns, 1)
        far = np.count_nonzero(np.abs(steps) > _FAR_SCALES, 1) / filled.clip(1)
        # By Markov's inequality, no more of the training values can have lain so far out.
        for at in np.flatnonzero(exceeds(far, 0.8 / _FAR_SCALES, filled, len(columns))):
            now, before = just_apart(np.nanmedian(columns[at]), self.centre[at])
            words = f"is typically {now}, against {before} in training"
            yield Finding("shift", sample.layout.numbers[at], words, far[at])


def _columns(table: TypedTable) -> np.ndarray:
    columns = np.array(table.numbers.T, float, order="C")
    return columns.clip(-_HUGE, _HUGE, out=columns)


def _shares_below(summary: _Summary, bounds: np.ndarray) -> np.ndarray:
    """A binary search in every column at once."""
    lines, size = np.arange(len(bounds))[:, None], summary.others.shape[1]
    counts = np.zeros(bounds.shape, int)
    for step in 2 ** np.arange(size.bit_length())[::-1]:
        further = (counts + step).clip(max=size)
        counts = np.where(summary.others[lines, further - 1] < bounds, further, counts)
    return counts / summary.counts.clip(1)[:, None]


def _factor(before: np.ndarray, now: np.ndarray) -> float | None:
    """The number by which all the values seem to have been multiplied, if it is far from 1."""
    sizes = [np.sort(np.abs(knots[1:-1]))[2:-1] for knots in (now, before)]
    logs = np.log(sizes[0] / sizes[1])
    size = np.median(logs)
    signs = np.mean(np.sign(now)), np.mean(np.sign(before))
    if signs[0] * signs[1] < -0.25 and abs(size) < 0.1:
        return -1.0
    if not (abs(size) >= np.log(_LEAST_FACTOR) and abs(signs[0] - signs[1]) < 0.5):
        return None
    widths = [np.ptp(own) for own in sizes]  # An added amount leaves these alike.
    widened = not min(widths) or abs(np.log(widths[0] / widths[1]) / size - 1) < 0.7
    alike = np.mean(np.abs(logs / size - 1) < 0.45) >= 0.75
    return float(np.exp(size)) if alike and widened else None


def _as_factor(factor: float) -> str:
    if factor < 0:
        return "its sign seems to be reversed"
    size = max(factor, 1 / factor)
    words = f"about {float(f'{size:.2g}'):,.10g} times {'larger' if factor > 1 else 'smaller'}"
    return f"{words}, as in another unit"


def _between(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(just_apart(low, high)))

"""How far a number lies beyond the tails of its column, or between the values that it holds."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from mvad_jax.cores import stretches
from mvad_jax.data.encoders.cellwise.menus import Menu, fit_menus
from mvad_jax.data.encoders.cellwise.scarcity import PLAINLY_ODD, scarcity
from mvad_jax.numerics.ordered import Ordered, by_columns, cells_where
from mvad_jax.storable import storable

_SAMPLE_ROWS = 20_000
_TAIL_SHARE, _FEWEST_BEYOND = 0.01, 3
_HEAVIEST = 0.7
_HUGE = 1e150
_RATIO_FLOOR, _RATIO_WEIGHT = 0.05, 0.5
# What programs and forms write where there is no measurement.
_CODE = re.compile(r"-?(0|10*|9+[78]?(\.9+)?|8+|7+|255|3276[78]|65535|214748364[78]|1e\+\d+)")
_COMMONEST_CODE, _COMMONEST_ZERO, _LARGEST_GROUP = 0.45, 0.15, 0.3


class _Tail(NamedTuple):
    """A generalised Pareto law of the distance from the median, beyond `start`."""

    start: Any
    scale: Any
    shape: Any

    def surprise(self, distances: np.ndarray) -> np.ndarray:
        """Minus the logarithm of the share of the tail that lies further out."""
        return np.log1p(self.shape * (distances - self.start).clip(0) / self.scale) / self.shape


@storable
@dataclasses.dataclass(frozen=True)
class Tails:
    """The last axis of each array is over the columns."""

    centre: np.ndarray
    laws: np.ndarray
    """The `_Tail` above the median, below it, and below it by ratio, as `(3, 3, columns)`."""
    apart: np.ndarray
    """The distances above and below the median at which a detached group begins."""
    negative: np.ndarray
    """The oddness of a minus sign."""
    menus: dict[int, Menu]

    @classmethod
    def fit(cls, numbers: np.ndarray, clean: bool) -> Self:
        """In `clean` rows, a group that stands apart is as normal as the rest."""
        sample, sparse = numbers, np.zeros(numbers.shape[1], bool)
        if len(numbers) > _SAMPLE_ROWS:
            sample = numbers[np.random.default_rng(0).choice(len(numbers), _SAMPLE_ROWS, False)]
            sparse = np.isnan(sample).mean(0) > 0.9  # Such a column needs all that it has.
        table, menus = np.empty((13, len(sparse))), dict[int, Menu]()

        def measure(rows: np.ndarray, columns: np.ndarray) -> None:
            ordered = Ordered.of(rows[:, columns]).clipped(_HUGE)
            table[:, columns] = _measures(ordered, clean)
            menus.update({int(columns[at]): menu for at, menu in fit_menus(ordered).items()})

        def measure_all(rows: np.ndarray, columns: np.ndarray) -> None:
            if columns.size:
                by_columns(lambda own: measure(rows, columns[own]), (len(rows), len(columns)))

        measure_all(sample, np.flatnonzero(~sparse))
        measure_all(numbers, np.flatnonzero(sparse))
        laws = table[1:10].reshape(3, 3, -1)
        return cls(table[0], laws, table[10:12], table[12], dict(sorted(menus.items())))

    def oddness(self, numbers: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Of each cell, with 0 for a gap. Any `out` must hold zeros."""
        oddness = np.zeros(numbers.shape, np.float32) if out is None else out
        high = self.centre + self.laws[0, 0]
        low = np.where(self.negative > 0, 0, -np.inf).clip(self.centre - self.laws[1, 0])
        for own in stretches(*numbers.shape):
            block = numbers[own]
            rows, columns = cells_where((block > high) | (block < low))
            oddness[own][rows, columns] = self._far_oddness(block[rows, columns], columns)
        for at, menu in self.menus.items():
            oddness[:, at] = np.maximum(oddness[:, at], menu.oddness(numbers[:, at]))
        return oddness

    def _far_oddness(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        values, centre = values.astype(float).clip(-_HUGE, _HUGE), self.centre[columns]
        side, distance = (values < centre).astype(int), np.abs(values - centre)
        by_distance = _Tail(*self.laws[side, :, columns].T).surprise(distance)
        ratio = _ratio(values, centre, centre - self.laws[1, 0, columns])
        by_ratio = _RATIO_WEIGHT * _Tail(*self.laws[2][:, columns]).surprise(ratio)
        detached = PLAINLY_ODD * (distance > self.apart[side, columns])
        negative = self.negative[columns] * (values < 0)
        return np.maximum.reduce([by_distance, by_ratio, detached, negative])


@np.errstate(divide="ignore", invalid="ignore", over="ignore")  # Where a column has no such tail.
def _measures(ordered: Ordered, clean: bool) -> np.ndarray:
    """The fields of `Tails`, end to end, as `(13, columns)`."""
    rows = ordered.sizes
    centre = np.where(rows > 0, ordered.at(rows // 2), 0)
    sides = [_side(ordered, centre, sign) for sign in (1, -1)]
    apart = np.full((2, len(rows)), np.inf)
    for side, sign in enumerate(() if clean else (1, -1)):
        own = sides[side]
        ends = _bulk_sizes(own, sides[1 - side], rows, centre, sign)
        np.copyto(
            apart[side], 0.25 * own.at(ends - 1) + 0.75 * own.at(ends), where=ends < own.sizes
        )
        sides[side] = own._replace(sizes=ends)
    upper, lower = sides
    has_upper, has_lower = (side.sizes >= _FEWEST_BEYOND for side in sides)
    above, below = (_fit_tail(side.at, side.sizes) for side in sides)
    low = centre - below.start
    by_ratio = _fit_tail(lambda places: _ratio(centre - lower.at(places), centre, low), lower.sizes)

    # With no tail of its own, a side follows the other's steps; with none, any change is odd.
    step = np.where(upper.sizes >= lower.sizes, *(side.at(side.sizes // 2) for side in sides))
    size = np.where(centre == 0, 1, np.abs(centre))
    none = _Tail(_HUGE, 1.0, 1.0)
    bare = _either(rows > 0, _Tail(0, size / 1000, 1.0), none)
    bare = _either(has_upper | has_lower, _Tail(0, step / 30, 0.3), bare)
    laws = [
        *_either(has_upper, above, bare),
        *_either(has_lower, below, bare),
        *_either(has_lower & (low > 0), by_ratio, none),
    ]

    # A symmetrical law with so long an upper tail would have many negative values.
    unsigned = has_upper & (above.start > 1.5 * centre) & (centre >= 0)
    negatives = (ordered.cells < 0).sum(1)
    negative = unsigned * scarcity(negatives, rows, 0.01)
    if not clean:
        negative[_with_negative_codes(ordered, negatives)] = PLAINLY_ODD
    return np.array([centre, *laws, *apart, negative])


def _side(ordered: Ordered, centre: np.ndarray, sign: int) -> Ordered:
    """The distances of the values above the centre or, with a `sign` of -1, below it."""
    distances = Ordered(sign * (ordered.cells - centre[:, None]), ordered.sizes)
    sizes = (distances.cells > 0).sum(1)
    nearest = ordered.sizes - sizes if sign > 0 else sizes - 1
    places = nearest[:, None] + sign * np.arange(sizes.max(initial=1))
    return Ordered(distances.at(places, np.arange(len(sizes))[:, None]), sizes)


def _either(first: np.ndarray, one: _Tail, other: _Tail) -> _Tail:
    return _Tail._make(np.where(first, *fields) for fields in zip(one, other, strict=True))


def _ratio(values: np.ndarray, centre: Any, low: Any) -> np.ndarray:
    """How many times smaller than the median, as a logarithm that stays finite at zero."""
    floor = np.maximum(_RATIO_FLOOR * low, 1 / _HUGE)
    return np.log(np.maximum(centre, 0) + floor) - np.log(values.clip(0) + floor)


def _fit_tail(distance_at: Callable[[np.ndarray], np.ndarray], count: np.ndarray) -> _Tail:
    """From three quantiles, as Pickands did, so that the furthest values have no say."""
    beyond = np.maximum(_FEWEST_BEYOND, np.round(_TAIL_SHARE * count))
    factor = np.sqrt(np.minimum(count, np.maximum(count / 4, 4 * beyond)) / beyond).clip(1.5)
    far, middle, near = (
        distance_at(count - np.round(beyond * factor**power).astype(int)) for power in range(3)
    )
    # Few values cannot rule out a heavy tail, and the skew of the bulk may foretell one: in an
    # exponential law the last percentile lies 6.6 times as far out as the median.
    skew = 0.42 * (np.log(far) - np.log(6.6 * distance_at(count // 2) + 1 / _HUGE))
    lightest = np.fmax(0.02 + 1.5 / np.sqrt(count), skew)
    spreading = np.where((far > middle) & (middle > near), (far - middle) / (middle - near), 1)
    shape = np.maximum(np.log(spreading) / np.log(factor), lightest).clip(max=_HEAVIEST)
    scale = shape * (far - near) / (1 - factor ** (-2 * shape))
    return _Tail(far, np.maximum(scale, far / 6).clip(1 / _HUGE), shape)


def _bulk_sizes(
    side: Ordered, other: Ordered, rows: np.ndarray, centre: np.ndarray, sign: int
) -> np.ndarray:
    """How many of one side's distances come before a gap with a minority beyond it."""
    later, earlier = side.cells[:, 1:], side.cells[:, :-1]
    columns, ends = cells_where(later > 1.5 * earlier)
    count, rows, ends = side.sizes[columns], rows[columns], ends + 1
    group = count - ends
    possible = (group >= np.maximum(_FEWEST_BEYOND, _TAIL_SHARE * count)) & (
        ends >= np.minimum(group, rows / 10)
    )
    columns, ends, group, rows = (own[possible] for own in (columns, ends, group, rows))

    inner, outer = side.at(ends - 1, columns), side.at(ends, columns)
    opposite = np.where(other.sizes > 0, other.at(other.sizes // 2), 0)
    reach, share = np.maximum(inner, 3 * opposite[columns]), group / rows
    value = centre[columns] + sign * outer
    coded = outer == side.at(ends + group * 9 // 10 - 1, columns)
    coded[coded] = _are_codes(value[coded])
    # Among few values, such as sizes that double, a long step is nothing special.
    values = np.cumsum(later > earlier, 1, np.int32)[columns, ends - 1] + 1
    least = np.maximum(0.5, 20 / values**1.5)
    # The larger a group, the likelier that it is just another kind of row.
    least *= np.where(coded, 1, 1 + 20 * share * np.maximum(1, 20 / values))
    most = np.where(coded, np.where(value == 0, _COMMONEST_ZERO, _COMMONEST_CODE), _LARGEST_GROUP)
    found, sizes = (share <= most) & (outer - inner > least * reach), side.sizes.copy()
    np.minimum.at(sizes, columns[found], ends[found])
    return sizes


def _with_negative_codes(ordered: Ordered, negatives: np.ndarray) -> np.ndarray:
    """The measurements that are never negative but for one value, such as -1 or -999."""
    few = (negatives > 0) & (negatives <= _COMMONEST_CODE * ordered.sizes)
    columns = np.flatnonzero(few & (ordered.at(0) == ordered.at(negatives - 1)))
    ordered = Ordered._make(field[columns] for field in ordered)
    runs = ordered.runs()
    bounds = runs.bounds(len(columns))
    lowest = np.array(
        [ordered.at(runs.starts.take(bounds[:-1] + n, mode="clip")) for n in range(3)]
    )
    counts_down = (lowest.T == (-1, 0, 1)).all(1)
    return columns[(np.diff(bounds) > 20) & _are_codes(lowest[0]) & ~counts_down]


def _are_codes(values: np.ndarray) -> np.ndarray:
    return np.array([bool(_CODE.fullmatch(f"{value:.10g}")) for value in values.tolist()], bool)

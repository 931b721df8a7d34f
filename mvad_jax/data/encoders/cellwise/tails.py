"""How far a number lies beyond the tails of its column, or between the values that it holds."""

import dataclasses
import math
import re
from typing import Any, NamedTuple, Self

import numpy as np

from mvad_jax.data.encoders.cellwise.scarcity import PLAINLY_ODD, scarcity
from mvad_jax.storable import storable

_SAMPLE_ROWS = 20_000
_BLOCK_CELLS = 2**18
_TAIL_SHARE = 0.01
_HEAVIEST = 0.7
_HUGE = 1e150
_RATIO_FLOOR, _RATIO_WEIGHT = 0.05, 0.5
_LISTED_ROWS = 5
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
class Menu(NamedTuple):
    """The few values that a column holds, and the oddness of one between each and the next."""

    values: np.ndarray
    between: np.ndarray

    def oddness(self, numbers: np.ndarray) -> np.ndarray:
        below = np.searchsorted(self.values, numbers).clip(1, len(self.between)) - 1
        way = (numbers - self.values[below]) / np.diff(self.values)[below]
        return np.where((way > 0.05) & (way < 0.95), self.between[below], 0)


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
        rows: Any = slice(None)
        if len(numbers) > _SAMPLE_ROWS:
            rows = np.random.default_rng(0).choice(len(numbers), _SAMPLE_ROWS, replace=False)
        measures, menus = [], {}
        for at, values in enumerate(np.ascontiguousarray(numbers[rows].T, float)):
            values = values[~np.isnan(values)]
            if len(values) < _SAMPLE_ROWS / 10 < len(numbers):  # A sparse column needs all it has.
                values = numbers[~np.isnan(numbers[:, at]), at].astype(float)
            values = np.sort(values).clip(-_HUGE, _HUGE)
            measures.append(_measure(values, clean))
            if menu := _menu(values):
                menus[at] = menu
        table = np.array(measures).reshape(-1, 13).T.copy()
        return cls(table[0], table[1:10].reshape(3, 3, -1), table[10:12], table[12], menus)

    def oddness(self, numbers: np.ndarray) -> np.ndarray:
        """Of each cell, with 0 for a gap."""
        oddness = np.zeros(numbers.shape, np.float32)
        high = self.centre + self.laws[0, 0]
        low = np.where(self.negative > 0, 0, -np.inf).clip(self.centre - self.laws[1, 0])
        size = _BLOCK_CELLS // max(numbers.shape[1], 1) + 1
        for start in range(0, len(numbers), size):
            block = numbers[start : start + size]
            far = np.flatnonzero((block > high) | (block < low))
            rows, columns = np.divmod(far, max(block.shape[1], 1))
            oddness[start + rows, columns] = self._far_oddness(block[rows, columns], columns)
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


def _measure(ordered: np.ndarray, clean: bool) -> list[float]:
    """One column of the fields of `Tails`, end to end."""
    none = _Tail(_HUGE, 1.0, 1.0)
    if not ordered.size:
        return [0, *none, *none, *none, math.inf, math.inf, 0]
    centre = ordered[len(ordered) // 2]
    sides = [ordered[ordered > centre] - centre, centre - ordered[ordered < centre][::-1]]
    apart = [math.inf, math.inf]
    for side, sign in enumerate(() if clean else (1, -1)):
        distances = sides[side]
        if (end := _bulk_size(distances, sides[1 - side], len(ordered), centre, sign)) < len(
            distances
        ):
            sides[side], apart[side] = distances[:end], distances[end - 1 : end + 1] @ (0.25, 0.75)
    above, below = map(_fit_tail, sides)
    # With no tail of its own, a side follows the other's steps; with none, any change is odd.
    steps = max(sides, key=len)
    bare = _Tail(0, (abs(centre) or 1) / 1000, 1.0)
    bare = _Tail(0, steps[len(steps) // 2] / 30, 0.3) if above or below else bare
    by_ratio = None
    if below and (low := centre - below.start) > 0:
        by_ratio = _fit_tail(_ratio(centre - sides[1], centre, low))
    # A symmetrical law with so long an upper tail would have many negative values.
    unsigned = above and above.start > 1.5 * centre >= 0
    negative = scarcity(np.searchsorted(ordered, 0), len(ordered), 0.01) if unsigned else 0
    if not clean and _has_negative_code(ordered):
        negative = PLAINLY_ODD
    return [centre, *(above or bare), *(below or bare), *(by_ratio or none), *apart, negative]


def _ratio(values: np.ndarray, centre: Any, low: Any) -> np.ndarray:
    """How many times smaller than the median, as a logarithm that stays finite at zero."""
    floor = np.maximum(_RATIO_FLOOR * low, 1 / _HUGE)
    return np.log(np.maximum(centre, 0) + floor) - np.log(values.clip(0) + floor)


def _fit_tail(distances: np.ndarray) -> _Tail | None:
    """From three quantiles, as Pickands did, so that the furthest values have no say."""
    count = len(distances)
    if count < 3:
        return None
    beyond = max(3, round(_TAIL_SHARE * count))
    factor = max(math.sqrt(min(count, max(count / 4, 4 * beyond)) / beyond), 1.5)
    far, middle, near = (
        float(distances[max(count - round(beyond * factor**power), 0)]) for power in range(3)
    )
    # Few values cannot rule out a heavy tail, and the skew of the bulk may foretell one: in an
    # exponential law the last percentile lies 6.6 times as far out as the median.
    skew = (
        0.42 * (math.log(far) - math.log(6.6 * distances[count // 2] + 1 / _HUGE)) if far > 0 else 0
    )
    lightest = min(max(0.02 + 1.5 / math.sqrt(count), skew), _HEAVIEST)
    spreading = (far - middle) / (middle - near) if far > middle > near else 1
    shape = min(max(math.log(spreading or 1) / math.log(factor), lightest), _HEAVIEST)
    scale = shape * (far - near) / (1 - factor ** (-2 * shape))
    return _Tail(far, max(scale, far / 6, 1 / _HUGE), shape)


def _bulk_size(
    distances: np.ndarray, others: np.ndarray, rows: int, centre: float, sign: int
) -> int:
    """How many of one side's rising distances come before a gap with a minority beyond it."""
    count = len(distances)
    for end in map(int, np.flatnonzero(distances[1:] > 1.5 * distances[:-1]) + 1):
        group, gap = count - end, distances[end] - distances[end - 1]
        if group < max(3, _TAIL_SHARE * count) or end < min(group, rows / 10):
            continue
        reach = max(distances[end - 1], 3 * others[len(others) // 2] if others.size else 0)
        value, share = centre + sign * distances[end], group / rows
        tied = distances[end] == distances[end + group * 9 // 10 - 1]
        # Among few values, such as sizes that double, a long step is nothing special.
        values = np.count_nonzero(np.diff(distances[:end])) + 2
        least = max(0.5, 20 / values**1.5)
        if tied and _CODE.fullmatch(f"{value:.10g}"):
            most = _COMMONEST_ZERO if value == 0 else _COMMONEST_CODE
        else:  # The larger a group, the likelier that it is just another kind of row.
            most, least = _LARGEST_GROUP, least * (1 + 20 * share * max(1, 20 / values))
        if share <= most and gap > least * reach:
            return end
    return count


def _has_negative_code(ordered: np.ndarray) -> bool:
    """Whether a measurement that is never negative has one negative value, such as -1 or -999."""
    negatives = int(np.searchsorted(ordered, 0))
    if not 0 < negatives <= _COMMONEST_CODE * len(ordered) or ordered[0] != ordered[negatives - 1]:
        return False
    values = np.unique(ordered[negatives:])
    counts_down = ordered[0] == -1 and values[:2].tolist() == [0, 1]
    return len(values) >= 20 and bool(_CODE.fullmatch(f"{ordered[0]:.10g}")) and not counts_down


def _menu(ordered: np.ndarray) -> Menu | None:
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    counts = np.diff(starts, append=len(ordered))
    listed = counts >= _LISTED_ROWS
    values, counts = ordered[starts[listed]], counts[listed]
    if len(values) < 2:
        return None
    # Between two seldom values, one more is to be expected.
    vouched = 3 * np.log(np.minimum(counts[:-1], counts[1:]) / (2 * _LISTED_ROWS))
    strays = np.sum((ordered >= values[0]) & (ordered <= values[-1])) - counts.sum()
    between = np.minimum(vouched, scarcity(strays, len(ordered))).clip(0)
    return Menu(values, between) if between.any() else None

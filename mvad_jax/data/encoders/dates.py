"""Dates as places in the day, the week and the year, so that being later is never odd."""

import calendar
import dataclasses
from typing import Self

import numpy as np

from mvad_jax.data.columns.cycles import PERIODS, covered_cycles
from mvad_jax.storable import storable


@storable
@dataclasses.dataclass(frozen=True)
class DateEncoder:
    """A point on a circle for each cycle, less the training rows' mean."""

    cycles: list[str]
    mean: np.ndarray

    @classmethod
    def fit(cls, moments: np.ndarray) -> Self:
        cycles = covered_cycles(moments) or ["day"]
        points = _on_circles(moments[~np.isnan(moments)], cycles)
        return cls(cycles, points.sum(0) / max(len(points), 1))

    @property
    def width(self) -> int:
        return len(self.mean)

    def encode(self, moments: np.ndarray) -> np.ndarray:
        return _on_circles(moments, self.cycles) - self.mean

    def decode(self, features: np.ndarray) -> np.ndarray:
        """The place in each cycle, in words."""
        x, y = (features + self.mean).reshape(len(features), len(self.cycles), 2).T
        turns = (np.arctan2(y, x) / (2 * np.pi) % 1).T
        return np.array([", ".join(map(place_in_cycle, self.cycles, row)) for row in turns], object)

    def expected(self, moments: np.ndarray, features: np.ndarray, blame: np.ndarray) -> np.ndarray:
        """The time, weekday or month expected in the cycle most to blame, unless it is the same."""
        worst = blame.reshape(len(blame), -1, 2).sum(2).argmax(1)

        def names(points: np.ndarray) -> np.ndarray:
            x, y = np.nan_to_num(points).reshape(len(worst), -1, 2)[np.arange(len(worst)), worst].T
            turns = np.arctan2(y, x) / (2 * np.pi) % 1
            return np.array([*map(place_in_cycle, np.array(self.cycles)[worst], turns)], object)

        expected = names(features + self.mean)
        expected[expected == names(_on_circles(moments, self.cycles))] = None
        return expected


def _on_circles(moments: np.ndarray, cycles: list[str]) -> np.ndarray:
    periods = np.array([PERIODS[cycle] for cycle in cycles])
    angles = 2 * np.pi * (moments[:, None] % periods) / periods
    return np.stack([np.cos(angles), np.sin(angles)], 2).reshape(len(moments), 2 * len(cycles))


def place_in_cycle(cycle: str, turn: float) -> str:
    """The hour, weekday or month so far round."""
    if cycle == "day":
        return f"{round(turn * 24) % 24:02d}:00"
    if cycle == "week":
        return calendar.day_name[(int(turn * 7 + 1e-3) + calendar.THURSDAY) % 7]
    return calendar.month_name[int(turn * 12) % 12 + 1]

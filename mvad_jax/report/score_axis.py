"""An axis on which one huge score does not flatten the others."""

from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter

_EVEN_WIDTHS = 5
_TICKS = 7


class ScoreAxis(NamedTuple):
    """Even within a `width` of the median, and logarithmic beyond if any score lies far out."""

    centre: float
    width: float
    low: float
    high: float

    @classmethod
    def fit(cls, scores: np.ndarray, threshold: float) -> Self:
        low, lower, centre, upper, high = np.quantile(scores, np.linspace(0, 1, 5))
        low, high = min(low, threshold), max(high, threshold)
        if high - low <= 1e-4 * abs(centre) + 1e-9:
            low, high = centre - max(abs(centre), 1), centre + max(abs(centre), 1)
        return cls(centre, 2 * (upper - lower) or (high - low), low, high)

    @property
    def compressed(self) -> bool:
        return self.high - self.low > _EVEN_WIDTHS * self.width

    def position(self, scores: Any) -> Any:
        steps = (np.asarray(scores) - self.centre) / self.width
        return np.arcsinh(steps) if self.compressed else steps

    def score(self, positions: Any) -> Any:
        return self.centre + self.width * (np.sinh(positions) if self.compressed else positions)

    def dress(self, axis: Axis, label: str) -> None:
        """Give a plot's x or y axis this scale, with round ticks."""
        axis.set_label_text(f"{label} (compressed scale)" if self.compressed else label)
        if self.compressed:
            scale = getattr(axis.axes, f"set_{axis.axis_name}scale")  # type: ignore[attr-defined]
            scale("function", functions=(self.position, self.score))
            axis.set_ticks(self._ticks())
            axis.set_major_formatter(FuncFormatter(lambda value, _: _tick_text(value)))

    def _ticks(self) -> np.ndarray:
        low, high = self.position([self.low, self.high])
        positions, step = np.linspace(low, high, _TICKS, retstep=True)
        ticks = []
        for position in positions:
            below, score, above = self.score(position + step * np.array([-0.25, 0, 0.25]))
            # The roundest number that is still near its place.
            units = np.outer(10.0 ** (np.ceil(np.log10(above - below)) - np.arange(20)), [5, 2, 1])
            candidates = np.round(score / units.ravel()) * units.ravel() + 0.0
            ticks.append(candidates[np.argmax((below <= candidates) & (candidates <= above))])
        return np.unique(ticks)


def _tick_text(value: float) -> str:
    return f"{value:,.10g}" if abs(value) < 1e7 else f"{value:.3g}"

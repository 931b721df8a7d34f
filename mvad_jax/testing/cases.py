"""A detector, and what the contract needs to know to fit it."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from mvad_jax.detectors.base import Detector
from mvad_jax.testing import samples


def plain_fit(detector: Detector, data: Any) -> Detector:
    """Fit on the data alone."""
    return detector.fit(data)


def with_conditions(detector: Any, data: Any) -> Detector:
    """Fit with two conditions that alternate."""
    return detector.fit(data, condition=np.arange(len(data)) % 2)


@dataclasses.dataclass(frozen=True, eq=False)
class Case:
    """A class of detector, with any `settings` that keep the suite quick."""

    detector: type[Detector]
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    fit_on: Callable[[Any, Any], Detector] = plain_fit
    """Fits on one table or stack of images, adding what else the detector needs."""
    least_auroc: float = 0.9
    variant: str = ""
    """Tells it from the detector's first case."""
    awkward_data: bool = True
    """False where another case runs the same code on awkward tables."""

    @property
    def name(self) -> str:
        return self.detector.__name__

    @property
    def kinds(self) -> tuple[str, ...]:
        return self.detector.input_kinds

    @property
    def samples(self) -> list[str]:
        """The kinds of sample that it is fitted on. Views are cut from a table."""
        takes_tables = self.kinds != ("images",)
        return ["table"] * takes_tables + ["images"] * ("images" in self.kinds)

    def normal_rows(self, rows: int = 400, seed: int = 0) -> Any:
        """Of the first of those kinds."""
        if self.samples[0] == "images":
            return samples.stripes(rows, seed=seed)[0]
        return samples.frame(rows, seed=seed)

    def given(self, rows: np.ndarray) -> dict[str, Any]:
        """The keywords with which to score the rows at these places of the training data."""
        return {"condition": rows % 2} if self.fit_on is with_conditions else {}

    def build(self, **settings: Any) -> Detector:
        return self.detector(**self.settings | settings)

    def fit(self, data: Any, **settings: Any) -> Detector:
        return self.fit_on(self.build(**settings), data)

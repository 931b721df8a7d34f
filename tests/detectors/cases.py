"""The detectors that the contract suite holds. A new detector adds one line to `CASES`."""

import dataclasses
from collections.abc import Callable

import mvad_jax as mv
from tests.detectors import cases_images, cases_refine, cases_views


def plain_fit(detector, data):
    return detector.fit(data)


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    settings: dict = dataclasses.field(default_factory=dict)
    """Only to keep the suite quick."""
    fit_on: Callable = plain_fit
    """Fits on one table or stack of images, adding what else the detector needs."""
    least_auroc: float = 0.9

    @property
    def kinds(self):
        return getattr(mv, self.name).input_kinds

    def build(self, **settings):
        return getattr(mv, self.name)(**self.settings | settings)

    def fit(self, data, **settings):
        return self.fit_on(self.build(**settings), data)


CASES = [
    Case("AutoDetector"),
    Case("DERM"),
    *cases_views.cases(Case),
    *cases_refine.cases(Case),
    *cases_images.cases(Case),
]

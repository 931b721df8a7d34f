"""The detectors that the contract suite holds. A new detector adds one line to `CASES`."""

import dataclasses
from collections.abc import Callable

import numpy as np

import mvad_jax as mv


def plain_fit(detector, data):
    return detector.fit(data)


def fit_on_halves(detector, data):
    """The table's two halves as views. A single column has to serve as both."""
    columns = list(getattr(data, "columns", range(data.shape[1])))
    middle = len(columns) // 2
    views = {"left": columns[:middle] or columns, "right": columns[middle:]}
    return detector.set_params(views=views).fit(data)


def with_few_labels(detector, data):
    """The first tenth of the rows as normal, as every sample's are. One shape compiles once."""
    return detector.fit(data, np.where(np.arange(len(data)) <= len(data) // 10, 0, -1))


def with_a_representation_to_train(detector, data):
    """On a table, SRR takes gradient steps only when it is asked for a representation."""
    if detector.learning_rate != type(detector).learning_rate:
        detector.set_params(representation="goad")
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
    Case("CGAE", {"epochs": 20}, fit_on_halves),
    Case("MultiVAE", {"epochs": 20}, fit_on_halves),
    Case("GDE"),
    Case("GMM"),
    Case("Neighbors"),
    Case("OCSVM"),
    Case("GOAD"),
    Case("SRR", {"epochs": 10}, with_a_representation_to_train),
    Case("SPADE", {}, with_few_labels),
    Case("RDA"),
    Case("VAE"),
    Case("BetaVAE"),
    Case("CVAE"),
    Case("DCVAE"),
    Case("FactorVAE"),
    Case("RFVAE"),
]

"""The detectors that the contract suite holds. A new detector adds one line to `CASES`."""

import dataclasses
import warnings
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


def with_both_labels(detector, data):
    """Also the last two rows as anomalies, as they are in every sample that has any."""
    rows = np.arange(len(data))
    return detector.fit(
        data, np.select([rows <= len(data) // 10, rows >= len(data) - 2], [0, 1], -1)
    )


def with_conditions(detector, data):
    return detector.fit(data, condition=np.arange(len(data)) % 2)


def on_clean_rows(detector, data):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "false_alarm_rate=", mv.DataWarning)  # Ten rows are few.
        return detector.fit(data)


def with_a_representation_to_train(detector, data):
    """On a table, SRR takes gradient steps only when it is asked for a representation."""
    if detector.learning_rate != type(detector).learning_rate:
        detector.set_params(representation="goad")
    return detector.fit(data)


@dataclasses.dataclass(frozen=True, eq=False)
class Case:
    name: str
    settings: dict = dataclasses.field(default_factory=dict)
    """Only to keep the suite quick."""
    fit_on: Callable = plain_fit
    """Fits on one table or stack of images, adding what else the detector needs."""
    least_auroc: float = 0.9
    variant: str = ""
    """Tells it from the detector's first case."""
    awkward_data: bool = True
    """False where another case runs the same code on awkward tables."""

    def given(self, rows):
        """The keywords with which to score the rows at these places of the training data."""
        return {"condition": rows % 2} if self.fit_on is with_conditions else {}

    @property
    def kinds(self):
        return getattr(mv, self.name).input_kinds

    def build(self, **settings):
        return getattr(mv, self.name)(**self.settings | settings)

    def fit(self, data, **settings):
        return self.fit_on(self.build(**settings), data)


SMALL_VAE = {"hidden": (48, 4), "batch_size": 32, "epochs": 25}
CASES = [
    Case("AutoDetector"),
    Case("AutoDetector", {"contamination": 0}, on_clean_rows, variant="clean"),
    Case("Cellwise"),
    Case("DERM"),
    Case("CGAE", {"epochs": 20}, fit_on_halves),
    Case("MultiVAE", {"epochs": 20}, fit_on_halves),
    Case("GDE"),
    Case("GMM"),
    Case("Neighbors"),
    Case("OCSVM"),
    Case("GOAD"),
    Case("SRR", {"epochs": 10}, with_a_representation_to_train),
    Case("SPADE", {"epochs": 5}, with_few_labels),
    Case("SPADE", {"epochs": 5}, with_both_labels, variant="anomalies"),
    Case("RDA"),
    Case("VAE", awkward_data=False),
    Case("BetaVAE", SMALL_VAE, awkward_data=False),
    Case("CVAE", SMALL_VAE, with_conditions, awkward_data=False),
    Case("DCVAE", SMALL_VAE, with_conditions),
    Case("FactorVAE", SMALL_VAE, awkward_data=False),
    Case("RFVAE", {"hidden": (64, 8), "batch_size": 64}, awkward_data=False),
]

"""The detectors that the contract suite holds. A new detector adds one line to `CASES`."""

import warnings

import numpy as np

import mvad_jax as mv
from mvad_jax.testing.cases import Case, with_conditions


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


def on_clean_rows(detector, data):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "false_alarm_rate=", mv.DataWarning)  # Ten rows are few.
        return detector.fit(data)


def with_a_representation_to_train(detector, data):
    """On a table, SRR takes gradient steps only when it is asked for a representation."""
    if detector.learning_rate != type(detector).learning_rate:
        detector.set_params(representation="goad")
    return detector.fit(data)


SMALL_VAE = {"hidden": (48, 4), "batch_size": 32, "epochs": 25}
CASES = [
    Case(mv.AutoDetector),
    Case(mv.AutoDetector, {"contamination": 0}, on_clean_rows, variant="clean"),
    Case(mv.Cellwise),
    Case(mv.DERM),
    Case(mv.CGAE, {"epochs": 20}, fit_on_halves),
    Case(mv.MultiVAE, {"epochs": 20}, fit_on_halves),
    Case(mv.GDE),
    Case(mv.GMM),
    Case(mv.Neighbors),
    Case(mv.OCSVM),
    Case(mv.GOAD),
    Case(mv.SRR, {"epochs": 10}, with_a_representation_to_train),
    Case(mv.SPADE, {"epochs": 5}, with_few_labels),
    Case(mv.SPADE, {"epochs": 5}, with_both_labels, variant="anomalies"),
    Case(mv.RDA),
    Case(mv.PatchDetector, {"patches": 16}),
    Case(mv.VAE, awkward_data=False),
    Case(mv.BetaVAE, SMALL_VAE, awkward_data=False),
    Case(mv.CVAE, SMALL_VAE, with_conditions, awkward_data=False),
    Case(mv.DCVAE, SMALL_VAE, with_conditions),
    Case(mv.FactorVAE, SMALL_VAE, awkward_data=False),
    Case(mv.RFVAE, {"hidden": (64, 8), "batch_size": 64}, awkward_data=False),
]

"""Anomaly detection in JAX for tables, multi-view data and images.

Names load on first use, so that importing one loss costs no more than that loss.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mvad_jax import losses as losses
    from mvad_jax import networks as networks
    from mvad_jax import training as training
    from mvad_jax.data.notices import DataWarning as DataWarning
    from mvad_jax.data.opening import load_tfds as load_tfds
    from mvad_jax.data.opening import read_dataset as read_dataset
    from mvad_jax.data.opening import read_table as read_table
    from mvad_jax.data.opening import stream as stream
    from mvad_jax.data.streams.stream import Stream as Stream
    from mvad_jax.data.table import Dataset as Dataset
    from mvad_jax.data.views_join import join_views as join_views
    from mvad_jax.data.views_planting import plant_outliers as plant_outliers
    from mvad_jax.data.views_planting import split_views as split_views
    from mvad_jax.detectors.auto import AutoDetector as AutoDetector
    from mvad_jax.detectors.base import Detector as Detector
    from mvad_jax.detectors.base import load as load
    from mvad_jax.detectors.derm import DERM as DERM
    from mvad_jax.detectors.gradients import gradient_analysis as gradient_analysis
    from mvad_jax.detectors.images import PatchDetector as PatchDetector
    from mvad_jax.detectors.images import photo_features as photo_features
    from mvad_jax.detectors.interface import NotFittedError as NotFittedError
    from mvad_jax.detectors.multiview import CGAE as CGAE
    from mvad_jax.detectors.multiview import MultiVAE as MultiVAE
    from mvad_jax.detectors.one_class import GDE as GDE
    from mvad_jax.detectors.one_class import GMM as GMM
    from mvad_jax.detectors.one_class import GOAD as GOAD
    from mvad_jax.detectors.one_class import OCSVM as OCSVM
    from mvad_jax.detectors.one_class import Neighbors as Neighbors
    from mvad_jax.detectors.rda import RDA as RDA
    from mvad_jax.detectors.spade import SPADE as SPADE
    from mvad_jax.detectors.srr import SRR as SRR
    from mvad_jax.detectors.sweep import sweep as sweep
    from mvad_jax.detectors.tables import Cellwise as Cellwise
    from mvad_jax.detectors.vae import CVAE as CVAE
    from mvad_jax.detectors.vae import DCVAE as DCVAE
    from mvad_jax.detectors.vae import RFVAE as RFVAE
    from mvad_jax.detectors.vae import VAE as VAE
    from mvad_jax.detectors.vae import BetaVAE as BetaVAE
    from mvad_jax.detectors.vae import FactorVAE as FactorVAE
    from mvad_jax.evaluation.comparison import evaluate as evaluate
    from mvad_jax.report import plots as plots
    from mvad_jax.report.page import write_report as write_report
    from mvad_jax.training import DivergenceError as DivergenceError

__version__ = "0.1.0"

DETECTOR_MODULES = {
    "AutoDetector": "detectors.auto",
    "Cellwise": "detectors.tables",
    "DERM": "detectors.derm",
    "CGAE": "detectors.multiview",
    "MultiVAE": "detectors.multiview",
    "GDE": "detectors.one_class",
    "GMM": "detectors.one_class",
    "Neighbors": "detectors.one_class",
    "OCSVM": "detectors.one_class",
    "GOAD": "detectors.one_class",
    "SRR": "detectors.srr",
    "SPADE": "detectors.spade",
    "RDA": "detectors.rda",
    "PatchDetector": "detectors.images",
    "VAE": "detectors.vae",
    "BetaVAE": "detectors.vae",
    "CVAE": "detectors.vae",
    "FactorVAE": "detectors.vae",
    "RFVAE": "detectors.vae",
    "DCVAE": "detectors.vae",
}
_MODULES = DETECTOR_MODULES | {
    "DataWarning": "data.notices",
    "Detector": "detectors.base",
    "DivergenceError": "training",
    "NotFittedError": "detectors.interface",
    "evaluate": "evaluation.comparison",
    "gradient_analysis": "detectors.gradients",
    "load": "detectors.base",
    "photo_features": "detectors.images",
    "sweep": "detectors.sweep",
    "write_report": "report.page",
    "Dataset": "data.table",
    "load_tfds": "data.opening",
    "read_dataset": "data.opening",
    "read_table": "data.opening",
    "Stream": "data.streams.stream",
    "stream": "data.opening",
    "join_views": "data.views_join",
    "plant_outliers": "data.views_planting",
    "split_views": "data.views_planting",
}
_SUBMODULES = {
    "losses": "losses",
    "networks": "networks",
    "plots": "report.plots",
    "training": "training",
}

__all__ = [*_MODULES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{_SUBMODULES[name]}")
    if name in _MODULES:
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)

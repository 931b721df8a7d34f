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
    from mvad_jax.detectors.base import Detector as Detector
    from mvad_jax.detectors.base import NotFittedError as NotFittedError
    from mvad_jax.detectors.base import load as load
    from mvad_jax.detectors.derm import DERM as DERM
    from mvad_jax.training import DivergenceError as DivergenceError

__version__ = "0.1.0"

DETECTOR_MODULES = {
    "DERM": "detectors.derm",
}
_MODULES = DETECTOR_MODULES | {
    "DataWarning": "data.notices",
    "Detector": "detectors.base",
    "DivergenceError": "training",
    "NotFittedError": "detectors.base",
    "load": "detectors.base",
}
_SUBPACKAGES = ("losses", "networks", "training")

__all__ = [*_MODULES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _MODULES:
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)

"""One-class classifiers behind one pure interface, so that many fit under one `vmap`."""

from mvad_jax.methods.one_class.gaussian import GaussianDensity
from mvad_jax.methods.one_class.goad import ProjectionTask
from mvad_jax.methods.one_class.interface import OneClass, fit_classifier
from mvad_jax.methods.one_class.mixture import MixtureDensity
from mvad_jax.methods.one_class.neighbors import NeighborDistance
from mvad_jax.methods.one_class.svm import KernelBoundary

__all__ = [
    "GaussianDensity",
    "KernelBoundary",
    "MixtureDensity",
    "NeighborDistance",
    "OneClass",
    "ProjectionTask",
    "fit_classifier",
]

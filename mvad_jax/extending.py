"""All that another package needs to add a detector. `mvad_jax.testing` checks the result."""

from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.settings import COUNT, FRACTION, POSITIVE, UNSET, Rule, one_of, setting
from mvad_jax.fitting.plan import Inputs, Plan
from mvad_jax.methods.one_class.pretext import Pretext
from mvad_jax.methods.template import Attribution, Cells, Method, Trained, TrainingData
from mvad_jax.storable import storable

__all__ = [
    "COUNT",
    "FRACTION",
    "POSITIVE",
    "UNSET",
    "Attribution",
    "Cells",
    "Detector",
    "Inputs",
    "Method",
    "Plan",
    "Pretext",
    "Rule",
    "Trained",
    "TrainingData",
    "one_of",
    "setting",
    "storable",
]

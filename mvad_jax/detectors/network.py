"""`NetworkDetector` is another name for `Detector`, which has `compute_dtype`."""

from mvad_jax.detectors.base import Detector

NetworkDetector = Detector

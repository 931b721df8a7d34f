"""`ImageDetector` is another name for `Detector`, which has `residual_map`."""

from mvad_jax.detectors.base import Detector

ImageDetector = Detector

"""`AutoencodingDetector` is RDA or a VAE."""

from mvad_jax.detectors.rda import RDA
from mvad_jax.detectors.variational import VariationalDetector

AutoencodingDetector = RDA | VariationalDetector

"""`AutoencodingDetector` is any detector with `latent_codes` and `reconstruct`."""

from mvad_jax.detectors.rda import RDA
from mvad_jax.detectors.variational import VariationalDetector

AutoencodingDetector = RDA | VariationalDetector

"""Pure array functions, each safe under `jit`, `vmap` and `grad`."""

from mvad_jax.losses.aggregation import derm, erm, gradient_weights, log_derm, term
from mvad_jax.losses.gaussian import gaussian_kl

__all__ = ["derm", "erm", "gaussian_kl", "gradient_weights", "log_derm", "term"]

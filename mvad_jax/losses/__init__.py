"""Pure array functions, each safe under `jit`, `vmap` and `grad`.

Half-precision inputs are computed in float32, and their losses are float32. Shrunken arrays and
mean codes keep their input's type.
"""

from mvad_jax.losses.aggregation import derm, erm, gradient_weights, log_derm, term
from mvad_jax.losses.correlation import total_correlation
from mvad_jax.losses.gaussian import gaussian_kl
from mvad_jax.losses.gumbel import bin_cross_entropy, gumbel_reconstruction
from mvad_jax.losses.likelihood import contaminated_likelihood, logistic_interval
from mvad_jax.losses.multiview import alignment, cross_reconstruction, mean_of_others
from mvad_jax.losses.proximal import prox_l1, prox_l21

__all__ = [
    "alignment",
    "bin_cross_entropy",
    "contaminated_likelihood",
    "cross_reconstruction",
    "derm",
    "erm",
    "gaussian_kl",
    "gradient_weights",
    "gumbel_reconstruction",
    "log_derm",
    "logistic_interval",
    "mean_of_others",
    "prox_l1",
    "prox_l21",
    "term",
    "total_correlation",
]

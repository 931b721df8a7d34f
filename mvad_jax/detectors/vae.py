"""The VAE family. `VariationalDetector` and `ConditionalDetector` list the shared settings."""

import dataclasses

import numpy as np

from mvad_jax.detectors.conditional import ConditionalDetector
from mvad_jax.detectors.settings import FRACTION, NON_NEGATIVE, setting
from mvad_jax.detectors.variational import VariationalDetector
from mvad_jax.methods.vae import terms
from mvad_jax.storable import storable


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class VAE(VariationalDetector):
    """A variational autoencoder: reconstruction loss + KL."""

    _terms = (terms.weighted_kl,)


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class BetaVAE(VariationalDetector):
    """Reconstruction loss + beta KL.

    Args:
        beta: The weight of the KL term. The higher it is, the less a code can carry.
        warm_up: The share of training over which that weight rises from 0.
    """

    _terms = (terms.weighted_kl,)

    beta: float = setting(4.0, NON_NEGATIVE)
    warm_up: float = setting(0.2, FRACTION)

    def _term_weights(self) -> dict[str, float]:
        return {"beta": self.beta, "warm_up": self.warm_up}


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class CVAE(ConditionalDetector):
    """Reconstruction loss + KL, with encoder and decoder given each row's condition."""

    _terms = (terms.weighted_kl,)


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class DCVAE(ConditionalDetector):
    """The disentangled conditional VAE: reconstruction loss + beta KL + gamma TC(z | condition).

    Args:
        beta: The weight of the KL term.
        gamma: The weight of the total correlation among a code's dimensions.
    """

    _terms = (terms.weighted_kl, terms.estimated_correlation)

    beta: float = setting(2.5, NON_NEGATIVE)
    gamma: float = setting(1.0, NON_NEGATIVE)

    def _term_weights(self) -> dict[str, float]:
        return {"beta": self.beta, "gamma": self.gamma}


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class FactorVAE(VariationalDetector):
    """Reconstruction loss + KL + gamma TC(z), which a critic trained alongside estimates.

    Args:
        gamma: The weight of the total correlation.
    """

    _terms = (terms.weighted_kl, terms.judged_correlation)

    gamma: float = setting(6.4, NON_NEGATIVE)

    def _term_weights(self) -> dict[str, float]:
        return {"beta": 1.0, "gamma": self.gamma}


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class RFVAE(VariationalDetector):
    """The relevance factor VAE: a FactorVAE that learns which dimensions of its code it needs.

    Args:
        gamma: The weight of the total correlation among the relevant dimensions.
        beta: The weight of a relevant dimension's KL.
        spare_beta: The weight of an irrelevant dimension's KL.
        relevance_cost: The price of each relevant dimension.
        entropy_weight: The final weight of the entropy that drives each relevance to 0 or 1.
        warm_up: The share of training over which KL's weights rise from 0.
    """

    _terms = (terms.relevance_kl, terms.judged_correlation)

    gamma: float = setting(6.4, NON_NEGATIVE)
    beta: float = setting(0.1, NON_NEGATIVE)
    spare_beta: float = setting(10.0, NON_NEGATIVE)
    relevance_cost: float = setting(1.0, NON_NEGATIVE)
    entropy_weight: float = setting(100.0, NON_NEGATIVE)
    warm_up: float = setting(0.2, FRACTION)

    @property
    def relevance_(self) -> np.ndarray:
        """The learnt relevance of each dimension of the code, between 0 and 1."""
        return np.asarray(terms.relevance(self.params_))

    def _term_weights(self) -> dict[str, float]:
        names = ("gamma", "beta", "spare_beta", "relevance_cost", "entropy_weight", "warm_up")
        return {name: getattr(self, name) for name in names}

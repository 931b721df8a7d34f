"""The VAE family. `VariationalDetector` and `ConditionalDetector` list the shared settings."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from mvad_jax.detectors.conditional import ConditionalDetector
from mvad_jax.detectors.settings import FRACTION, NON_NEGATIVE, setting
from mvad_jax.detectors.variational import VariationalDetector
from mvad_jax.fitting.plan import Inputs, Plan
from mvad_jax.methods.vae import terms
from mvad_jax.storable import storable


@storable
class VAE(VariationalDetector):
    """A variational autoencoder: reconstruction loss + KL."""

    def plan(self, inputs: Inputs) -> Plan:
        return self._plan_for(terms.weighted_kl, beta=1.0)


@storable
class BetaVAE(VariationalDetector):
    """Reconstruction loss + beta KL.

    Args:
        beta: The weight of the KL term. The higher it is, the less a code can carry.
        warm_up: The share of training over which that weight rises from 0.
    """

    published_settings: ClassVar[Mapping[str, Any]] = {
        **VariationalDetector.published_settings,
        "warm_up": 0,
    }

    beta: float = setting(4.0, NON_NEGATIVE)
    warm_up: float = setting(0.2, FRACTION)

    def plan(self, inputs: Inputs) -> Plan:
        return self._plan_for(terms.weighted_kl, beta=self.beta, warm_up=self.warm_up)


@storable
class CVAE(ConditionalDetector, VariationalDetector):
    """Reconstruction loss + KL, with encoder and decoder given each row's condition."""

    published_settings: ClassVar[Mapping[str, Any]] = {
        **VariationalDetector.published_settings,
        "contrast": 0,
    }

    def plan(self, inputs: Inputs) -> Plan:
        return self._plan_for(terms.weighted_kl, beta=1.0)


@storable
class DCVAE(ConditionalDetector, VariationalDetector):
    """The disentangled conditional VAE: reconstruction loss + beta KL + gamma TC(z | condition).

    Args:
        beta: The weight of the KL term.
        gamma: The weight of the total correlation among a code's dimensions.
    """

    published_settings: ClassVar[Mapping[str, Any]] = {
        **CVAE.published_settings,
        "prior": "conditional",
        "gamma": 0,
    }

    beta: float = setting(2.5, NON_NEGATIVE)
    gamma: float = setting(1.0, NON_NEGATIVE)

    def plan(self, inputs: Inputs) -> Plan:
        return self._plan_for(
            terms.weighted_kl, terms.estimated_correlation, beta=self.beta, gamma=self.gamma
        )


@storable
class FactorVAE(VariationalDetector):
    """Reconstruction loss + KL + gamma TC(z), which a critic trained alongside estimates.

    Args:
        gamma: The weight of the total correlation.
    """

    gamma: float = setting(6.4, NON_NEGATIVE)

    def plan(self, inputs: Inputs) -> Plan:
        return self._plan_for(
            terms.weighted_kl, terms.judged_correlation, beta=1.0, gamma=self.gamma
        )


@storable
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

    published_settings = BetaVAE.published_settings

    gamma: float = setting(6.4, NON_NEGATIVE)
    beta: float = setting(0.1, NON_NEGATIVE)
    spare_beta: float = setting(10.0, NON_NEGATIVE)
    relevance_cost: float = setting(1.0, NON_NEGATIVE)
    entropy_weight: float = setting(100.0, NON_NEGATIVE)
    warm_up: float = setting(0.2, FRACTION)

    def plan(self, inputs: Inputs) -> Plan:
        names = "gamma", "beta", "spare_beta", "relevance_cost", "entropy_weight", "warm_up"
        weights = {name: getattr(self, name) for name in names}
        return self._plan_for(terms.relevance_kl, terms.judged_correlation, **weights)

    @property
    def relevance_(self) -> np.ndarray:
        """The learnt relevance of each dimension of the code, between 0 and 1."""
        return np.asarray(terms.relevance(self.params_))

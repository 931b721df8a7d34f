"""The model that the VAE family shares, and its scores."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from mvad_jax.losses import gaussian_kl
from mvad_jax.methods import reconstruction
from mvad_jax.methods.template import Attribution, Cells
from mvad_jax.methods.vae.contrast import ContrastTuning, contrasted
from mvad_jax.networks import Network, initialize
from mvad_jax.networks.variational import VariationalNetwork
from mvad_jax.numerics.blocks import map_traced_blocks
from mvad_jax.storable import OwnCode, storable

UNKNOWN = -1
"""The condition of a row whose condition is not known."""

_PRIOR_GAIN = 10.0  # Adam moves a weight by about one in a run, and a prior must keep up.
_CACHED_IMAGES = 32  # Convolutions are twice as fast while their activations fit in the cache.


@storable
@dataclasses.dataclass(frozen=True)
class VariationalAutoencoder:
    """Parameters are the trained "model", and the fixed "offset", "noise_scale" and "contrast".

    A contrast above 0 also needs "profiles". A model without conditions has a single condition.
    """

    shape: tuple[int, ...]
    hidden: tuple[int, ...]
    channels: tuple[int, ...]
    conditions: int
    likelihood: str
    scoring: str
    tuning: ContrastTuning = ContrastTuning()
    own: OwnCode | None = None

    @property
    def network(self) -> VariationalNetwork | Network:
        if self.own is not None:
            return Network(VariationalNetwork(self.shape, self.hidden, own=self.own.value))
        return VariationalNetwork(self.shape, self.hidden, self.channels)

    @property
    def pixels(self) -> bool:
        """Whether the features lie between 0 and 1, so that the output passes through a sigmoid."""
        return len(self.shape) > 1

    def init(self, rng: np.random.Generator, values: np.ndarray, noise_scale: float) -> PyTree:
        condition = np.zeros((1, self.conditions), np.float32)
        return {
            "model": {"network": initialize(rng, self.network, values[:1], condition)},
            "offset": reconstruction.average_output(values, logits=self.pixels),
            "noise_scale": np.array(noise_scale, np.float32),
            "contrast": np.array(0, np.float32),
        }

    def embed(self, params: PyTree, values: Float[Array, "n ..."]) -> Float[Array, "n width"]:
        return self._apply(params, "embed", values)

    def posterior(
        self, params: PyTree, embedded: Float[Array, "n width"], condition: Int[Array, " n"]
    ) -> tuple[Float[Array, "n code"], Float[Array, "n code"]]:
        """The mean and log variance of each row's code."""
        return self._apply(params, "posterior", embedded, self._one_hot(condition))

    def prior(self, params: PyTree, condition: Int[Array, " n"]) -> tuple[Any, Any]:
        """The mean and log variance of each condition's codes, before a row is seen."""
        if "prior" not in params["model"]:
            return 0.0, 0.0
        return tuple(_PRIOR_GAIN * params["model"]["prior"][:, condition])

    def in_prior_units(
        self, params: PyTree, mean: Array, log_variance: Array, condition: Int[Array, " n"]
    ) -> tuple[Float[Array, "n code"], Float[Array, "n code"]]:
        """A posterior, shifted and scaled so that its prior is the standard normal."""
        prior_mean, prior_log_variance = self.prior(params, condition)
        distance = (mean - prior_mean) * jnp.exp(-prior_log_variance / 2)
        return distance, log_variance - prior_log_variance

    def output(
        self, params: PyTree, code: Float[Array, "n code"], condition: Int[Array, " n"]
    ) -> Float[Array, "n ..."]:
        """Each cell's expected value or, for a pixel, its logit."""
        return self._apply(params, "decode", code, self._one_hot(condition)) + params["offset"]

    def decode(
        self, params: PyTree, code: Float[Array, "n code"], condition: Int[Array, " n"]
    ) -> Float[Array, "n ..."]:
        """Each cell's expected value."""
        return self._expected(self.output(params, code, condition))

    def reconstruction_loss(
        self, params: PyTree, output: Array, cells: Cells
    ) -> Float[Array, " n"]:
        """Minus the log likelihood, less the Gaussian's constant so that it is never negative."""
        if self.likelihood == "bernoulli":
            return reconstruction.cross_entropy(output, cells)
        return self._scaled_error(params, output, cells)

    def terms(self, params: PyTree, cells: Cells) -> Float[Array, "n conditions 2"]:
        """Each row's error and KL under each condition, decoding the posterior's mean."""
        if not self.channels or jax.default_backend() != "cpu":
            return self._terms(params, cells)
        return map_traced_blocks(functools.partial(self._terms, params), cells, _CACHED_IMAGES)

    def _terms(self, params: PyTree, cells: Cells) -> Float[Array, "n conditions 2"]:
        embedded = self.embed(params, cells.values)
        error = self.reconstruction_loss if self.scoring == "elbo" else self._scaled_error

        def under(index: Array) -> Float[Array, "n 2"]:
            condition = jnp.broadcast_to(index, embedded.shape[:1])
            mean, log_variance = self.posterior(params, embedded, condition)
            output = self.output(params, mean, condition)
            posterior = self.in_prior_units(params, mean, log_variance, condition)
            kl = jax.vmap(gaussian_kl)(*posterior).sum(1) * (self.scoring != "residual")
            return jnp.stack([error(params, output, cells), kl], 1)

        return jax.lax.map(under, jnp.arange(self.conditions)).swapaxes(0, 1)

    def score(
        self, params: PyTree, cells: Cells, condition: Int[Array, " n"] | None = None
    ) -> Float[Array, " n"]:
        """The loss under a row's condition, or its best one, contrasted with the others."""
        terms = self.terms(params, cells)
        losses = terms.sum(2) + 1e-6
        if self.conditions == 1:
            return losses[:, 0]
        chosen = self._one_hot(_resolved(losses, condition))
        if "profiles" in params:
            return contrasted(params["profiles"], params["contrast"], terms, chosen, self.tuning)
        return jnp.where(chosen > 0, losses, 0).sum(1)

    def likeliest(
        self, params: PyTree, cells: Cells, condition: Int[Array, " n"] | None = None
    ) -> Int[Array, " n"]:
        """Each row's condition where it is known, and otherwise the one with the lowest loss."""
        if self.conditions == 1:
            return jnp.zeros(cells.values.shape[:1], int)
        return _resolved(self.terms(params, cells).sum(2), condition)

    def codes(
        self, params: PyTree, cells: Cells, condition: Int[Array, " n"] | None = None
    ) -> Float[Array, "n code"]:
        condition = self.likeliest(params, cells, condition)
        return self.posterior(params, self.embed(params, cells.values), condition)[0]

    def attribute(
        self, params: PyTree, cells: Cells, condition: Int[Array, " n"] | None = None
    ) -> Attribution:
        condition = self.likeliest(params, cells, condition)
        mean, _ = self.posterior(params, self.embed(params, cells.values), condition)
        expected = self.decode(params, mean, condition)
        return Attribution(jnp.square(reconstruction.residuals(expected, cells)), expected)

    def _apply(self, params: PyTree, part: str, *inputs: Array) -> Any:
        return self.network.apply(params["model"]["network"], *inputs, method=part)

    def _one_hot(self, condition: Int[Array, " n"]) -> Float[Array, "n conditions"]:
        return jax.nn.one_hot(condition, self.conditions, dtype=jnp.float32)

    def _expected(self, output: Array) -> Array:
        return jax.nn.sigmoid(output) if self.pixels else output

    def _scaled_error(self, params: PyTree, output: Array, cells: Cells) -> Float[Array, " n"]:
        error = reconstruction.squared_error(self._expected(output), cells)
        return error / (2 * params["noise_scale"] ** 2)


def _resolved(losses: Float[Array, "n conditions"], given: Array | None) -> Int[Array, " n"]:
    best = losses.argmin(1)
    return best if given is None else jnp.where(given == UNKNOWN, best, given)

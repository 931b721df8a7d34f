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
from mvad_jax.methods.base import Attribution, Cells
from mvad_jax.networks import initialize
from mvad_jax.networks.variational import VariationalNetwork
from mvad_jax.storable import storable

UNKNOWN = -1
"""The condition of a row whose condition is not known."""

_CACHED_IMAGES = 32  # Convolutions are twice as fast while their activations fit in the cache.
_RIVALS = 3
_RATIO_POWER = 10
_RATIO_BOUNDS = (0.01, 100.0)  # So that the power stays within float32.


@storable
@dataclasses.dataclass(frozen=True)
class VariationalAutoencoder:
    """Parameters are the trained "model", and the fixed "offset", "noise_scale" and "contrast".

    A model without conditions is one with a single condition.
    """

    shape: tuple[int, ...]
    hidden: tuple[int, ...]
    channels: tuple[int, ...]
    conditions: int
    likelihood: str
    scoring: str

    @property
    def network(self) -> VariationalNetwork:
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

    def losses(self, params: PyTree, cells: Cells) -> Float[Array, "n conditions"]:
        """How badly each condition explains each row, decoding the posterior's mean."""
        rows = cells.values.shape[0]  # Symbolic in an export.
        if not (self.channels and isinstance(rows, int) and rows > _CACHED_IMAGES):
            return self._losses(params, cells)

        def in_groups(leaf: Array) -> Array:
            padding = [(0, -rows % _CACHED_IMAGES)] + [(0, 0)] * len(self.shape)
            return jnp.pad(leaf, padding).reshape(-1, _CACHED_IMAGES, *self.shape)

        groups = jax.tree.map(in_groups, cells)
        losses = jax.lax.map(functools.partial(self._losses, params), groups)
        return losses.reshape(-1, self.conditions)[:rows]

    def _losses(self, params: PyTree, cells: Cells) -> Float[Array, "n conditions"]:
        embedded = self.embed(params, cells.values)
        error = self.reconstruction_loss if self.scoring == "elbo" else self._scaled_error

        def under(index: Array) -> Float[Array, " n"]:
            condition = jnp.broadcast_to(index, embedded.shape[:1])
            mean, log_variance = self.posterior(params, embedded, condition)
            output = self.output(params, mean, condition)
            return error(params, output, cells) + jax.vmap(gaussian_kl)(mean, log_variance).sum(1)

        return jax.lax.map(under, jnp.arange(self.conditions)).T

    def score(
        self, params: PyTree, cells: Cells, condition: Int[Array, " n"] | None = None
    ) -> Float[Array, " n"]:
        """The loss under a row's condition, or its best one, contrasted with the next best.

        An intricate row has a high loss under every condition. What marks an ordinary one is that
        a single condition explains it much better than the others do.
        """
        losses = self.losses(params, cells) + 1e-6
        if self.conditions == 1:
            return losses[:, 0]
        chosen = self._one_hot(_resolved(losses, condition)) > 0
        own = jnp.where(chosen, losses, 0).sum(1)
        rivals = min(_RIVALS, self.conditions - 1)
        next_best = -jax.lax.top_k(jnp.where(chosen, -jnp.inf, -losses), rivals)[0].mean(1)
        ratio = jnp.clip(own / next_best, *_RATIO_BOUNDS)
        return own * ratio ** (_RATIO_POWER * params["contrast"])

    def likeliest(
        self, params: PyTree, cells: Cells, condition: Int[Array, " n"] | None = None
    ) -> Int[Array, " n"]:
        """Each row's condition where it is known, and otherwise the one with the lowest loss."""
        if self.conditions == 1:
            return jnp.zeros(cells.values.shape[:1], int)
        return _resolved(self.losses(params, cells), condition)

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

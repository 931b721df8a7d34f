"""The cross-view variational autoencoder of Wang, Chen, Hussain and Zhang (2021)."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Key, PyTree

from mvad_jax.losses import gaussian_kl
from mvad_jax.losses.multiview import cross_reconstruction
from mvad_jax.methods.multiview.stacked import (
    Comparison,
    Row,
    Stack,
    Terms,
    ViewBatch,
    ViewNetworks,
    by_view,
    corrupted,
    to_every_view,
    unit_length,
)
from mvad_jax.networks import noise
from mvad_jax.storable import OwnCode, storable
from mvad_jax.training import Hyper

# Posteriors start narrow, so that the decoders see the data from the first step.
_FIRST_LOG_VARIANCE = -2.0


@storable
@dataclasses.dataclass(frozen=True)
class MultiVAEModel:
    """One Gaussian encoder and decoder for each view; each decoder reads every view's code."""

    hidden: tuple[int, ...]
    own: OwnCode | None = None

    def _networks(self, width: int) -> ViewNetworks:
        return ViewNetworks(self.hidden, heads=2, decoder_heads=1, outputs=width, own=self.own)

    def init(self, rng: np.random.Generator, rows: ViewBatch, layout: PyTree) -> PyTree:
        _, views, width = rows.features.shape
        return {"networks": self._networks(width).init(rng, views, width), "layout": layout}

    def terms(self, params: PyTree, key: Key[Array, ""], batch: ViewBatch, hyper: Hyper) -> Terms:
        features, present = batch.features.swapaxes(0, 1), batch.present.T
        input_key, code_key = noise.split(key, 2)
        mean, log_variance = self._encode(params, corrupted(params, input_key, features, hyper))
        codes = mean + jnp.exp(log_variance / 2) * noise.normal(code_key, mean.shape)
        losses, _ = self._decode(params, codes, features)
        own = jnp.sum(losses * jnp.eye(len(losses))[:, :, None], axis=1)
        divergences = jax.vmap(jax.vmap(gaussian_kl))(mean, log_variance).sum(-1)
        return {
            "reconstruction": jnp.sum(jnp.where(present, own, 0.0), axis=0),
            "cross": jax.vmap(cross_reconstruction, (2, 1))(losses, present),
            "kl": jnp.sum(jnp.where(present, divergences, 0.0), axis=0),
        }

    def compare(self, params: PyTree, features: Row, hyper: Hyper) -> Comparison:
        mean, _ = self._encode(params, features[:, None])
        losses, decoded = self._decode(params, mean, features[:, None])
        return Comparison(unit_length(mean[:, 0]), losses[:, :, 0], decoded[:, :, 0])

    def _encode(self, params: PyTree, features: Stack) -> tuple[Array, Array]:
        heads = self._networks(features.shape[-1]).encode(params["networks"], features)
        return heads[:, :, 0], heads[:, :, 1] + _FIRST_LOG_VARIANCE

    def _decode(
        self, params: PyTree, codes: Float[Array, "views rows code"], features: Stack
    ) -> tuple[Float[Array, "views views rows"], Float[Array, "views views rows width"]]:
        """Minus the log-likelihood at unit variance, less its constant, and the decoded means."""
        networks = self._networks(features.shape[-1])
        decoded = networks.decode(params["networks"], to_every_view(codes))
        return by_view(params, jnp.square(decoded - features[:, None]) / 2), decoded

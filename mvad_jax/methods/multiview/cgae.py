"""The cross-aligned and Gumbel-refactored autoencoders of Wang, Liu, Chen and Zhang (2021)."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Key, PyTree

from mvad_jax.losses.gumbel import bin_cross_entropy
from mvad_jax.losses.multiview import alignment, mean_of_others
from mvad_jax.methods.multiview.bins import assign_bins, fit_bins
from mvad_jax.methods.multiview.stacked import (
    Comparison,
    Row,
    Stack,
    Terms,
    ViewBatch,
    ViewNetworks,
    by_view,
    corrupted,
    sample_rows,
    to_every_view,
    unit_length,
)
from mvad_jax.networks import noise
from mvad_jax.storable import OwnCode, storable
from mvad_jax.training import Hyper

Codes = Float[Array, "views rows spaces code"]


@storable
@dataclasses.dataclass(frozen=True)
class CGAEModel:
    """One autoencoder for each view, tied together by cross-reconstruction and by alignment.

    With two latent spaces the first carries the cross-reconstruction and the second is aligned;
    a view is decoded from both of its own codes. With one space, that code does both jobs.
    """

    hidden: tuple[int, ...]
    spaces: int
    bins: int | None
    """The number of bins for the Gumbel loss, or None for squared error."""
    binning: str = "frequency"
    own: OwnCode | None = None

    def _networks(self, width: int) -> ViewNetworks:
        return ViewNetworks(
            self.hidden, self.spaces, self.spaces, width * (self.bins or 1), self.own
        )

    def init(self, rng: np.random.Generator, rows: ViewBatch, layout: PyTree) -> PyTree:
        _, views, width = rows.features.shape
        params = {"networks": self._networks(width).init(rng, views, width), "layout": layout}
        if self.bins is None:
            return params
        tables = [
            fit_bins(
                rows.features[sample_rows(rng, rows.present[:, v]), v], self.bins, self.binning
            )
            for v in range(views)
        ]
        return params | {"bins": jax.tree.map(lambda *leaves: np.stack(leaves), *tables)}

    def terms(self, params: PyTree, key: Key[Array, ""], batch: ViewBatch, hyper: Hyper) -> Terms:
        features, present = batch.features.swapaxes(0, 1), batch.present.T
        input_key, code_key, gumbel_key = noise.split(key, 3)
        codes = self._encode(params, corrupted(params, input_key, features, hyper))
        others = unit_length(jax.vmap(mean_of_others, 1, 1)(codes[:, :, 0], present))
        sources = self._scaled(jnp.stack([codes, self._class_code_only(others)], axis=1))
        sources += hyper["code_noise"] * noise.normal(code_key, sources.shape)
        losses, _ = self._decode(params, gumbel_key, sources, features, hyper)
        own, cross = jnp.sum(jnp.where(present[:, None], losses, 0.0), axis=0)
        return {
            "reconstruction": own,
            "cross": jnp.where(jnp.sum(present, axis=0) > 1, cross, 0.0),
            "alignment": jax.vmap(alignment, 1)(codes[:, :, -1], present) / (len(codes) - 1),
        }

    def compare(self, params: PyTree, features: Row, hyper: Hyper) -> Comparison:
        codes = self._encode(params, features[:, None])
        own = jnp.eye(len(codes), dtype=bool)[:, :, None, None]
        foreign = self._scaled(self._class_code_only(codes[:, :, 0]))
        sources = jnp.where(own, to_every_view(self._scaled(codes)), to_every_view(foreign))
        losses, decoded = self._decode(params, None, sources, features[:, None], hyper)
        return Comparison(codes[:, 0, -1], losses[:, :, 0], decoded[:, :, 0])

    def _encode(self, params: PyTree, features: Stack) -> Codes:
        return unit_length(self._networks(features.shape[-1]).encode(params["networks"], features))

    def _class_code_only(self, code: Float[Array, "views rows code"]) -> Codes:
        return jnp.pad(code[:, :, None], ((0, 0), (0, 0), (0, self.spaces - 1), (0, 0)))

    def _scaled(self, codes: Float[Array, "... spaces code"]) -> Float[Array, "... input"]:
        """The decoder's input, with entries of unit variance."""
        return codes.reshape(*codes.shape[:-2], -1) * self.hidden[-1] ** 0.5

    def _decode(
        self,
        params: PyTree,
        key: Key[Array, ""] | None,
        sources: Float[Array, "views n rows input"],
        features: Stack,
        hyper: Hyper,
    ) -> tuple[Float[Array, "views n rows"], Float[Array, "views n rows width"]]:
        """Each view's loss, and its expected features, from each of its `n` sources."""
        width = features.shape[-1]
        outputs = self._networks(width).decode(params["networks"], sources)
        if self.bins is None:
            return by_view(params, jnp.square(outputs - features[:, None])), outputs

        bins, shape = params["bins"], (*outputs.shape[:3], self.bins, width)
        logits = outputs + bins["log_prior"].reshape(len(outputs), 1, 1, -1)
        chances = jax.nn.softmax(logits.reshape(shape), axis=-2)
        expected = jnp.sum(chances * bins["means"][:, None, None], axis=-2)
        if key is not None:
            logits -= jnp.log(-jnp.log(noise.uniform(key, logits.shape)))
        logits = (logits * (1 / hyper["temperature"])).reshape(shape).swapaxes(-1, -2)
        targets = jnp.broadcast_to(jax.vmap(assign_bins)(bins, features)[:, None], expected.shape)
        losses = jnp.vectorize(bin_cross_entropy, signature="(d,k),(d)->(d)")(logits, targets)
        return by_view(params, losses), expected

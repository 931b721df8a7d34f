"""Collaborative autoencoders: several see one batch and share one aggregated loss."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Key, PyTree, Scalar

from mvad_jax.methods.attribution import attribute_by_repair
from mvad_jax.methods.reconstruction import flattened, residuals
from mvad_jax.methods.template import Attribution, Cells, memoized
from mvad_jax.networks import Autoencoder, Network, initialize, noise
from mvad_jax.networks.adapters import OwnAutoencoder, required_code
from mvad_jax.storable import OwnCode, storable
from mvad_jax.training import Hyper, TrainStep, aggregated_rows, make_train_step

_IMPUTATIONS, _TIMES_HIDDEN = 10, 4


@storable
@dataclasses.dataclass(frozen=True)
class CollaborativeAutoencoders:
    """Parameters have a first axis over the members."""

    hidden: tuple[int, ...]
    shape: tuple[int, ...] = ()
    """Of one example, for a user's `own` network."""
    own: OwnCode | None = None

    @property
    def network(self) -> Autoencoder | Network:
        if self.own is None:
            return Autoencoder(self.hidden)
        return Network(OwnAutoencoder(self.own.value, self.shape))

    def init(self, rng: np.random.Generator, rows: np.ndarray, members: int) -> PyTree:
        return initialize(rng, self.network, flattened(rows[:1]), members=members)

    def blind_to(self, params: PyTree, unseen: np.ndarray) -> PyTree:
        """First weights that read and restore only the other features, as if there were no more."""
        if self.own is not None or unseen.all() or not unseen.any():
            return params
        layers = params["params"]
        first, last = (
            layers["encoder"]["Dense_0"],
            layers["decoder"][f"Dense_{len(self.hidden) - 1}"],
        )
        first["kernel"] *= ~unseen[:, None] / np.sqrt(1 - unseen.mean(dtype=np.float32))
        last["kernel"] *= ~unseen
        return params

    @memoized
    def train_step(
        self, aggregate: Callable[..., Scalar], gradient_norms: bool = False
    ) -> TrainStep:
        """Its hyper values are learning_rate, dropout, jitter, loss_floor, loss_scale and t."""
        loss = aggregated_rows(
            self.row_losses, aggregate, collaborative=True, gradient_norms=gradient_norms
        )
        return make_train_step(loss, optax.adam)

    def row_losses(
        self, params: PyTree, keys: Key[Array, " n"], cells: Cells, hyper: Hyper
    ) -> Float[Array, " n"]:
        """One member's error in restoring each row from a damaged copy, which it cannot echo."""
        cells = jax.tree.map(flattened, cells)
        dice = jax.vmap(lambda key: noise.uniform(key, cells.values.shape[1:]))(keys)
        # Where a cell is kept its die is still uniform, so it can serve again for the jitter.
        centred = (2 * dice - 1 - hyper["dropout"]) / (1 - hyper["dropout"])
        jittered = cells.values + centred * 3**0.5 * hyper["jitter"]
        damaged = jnp.where((dice > hyper["dropout"]) & cells.observed, jittered, 0)
        return (
            self._error(params, damaged, cells) * hyper.get("loss_scale", 1) + hyper["loss_floor"]
        )

    def reconstruct(self, params: PyTree, x: Float[Array, "... d"]) -> Float[Array, "k ... d"]:
        """Each member's reconstruction."""
        return jax.vmap(self._restored, (0, None))(params, x)

    def by_member(self, params: PyTree, cells: Cells) -> Float[Array, "n k ..."]:
        restored = self.reconstruct(params, flattened(cells.values)).swapaxes(0, 1)
        return restored.reshape(*restored.shape[:2], *cells.values.shape[1:])

    def codes(self, params: PyTree, cells: Cells) -> Float[Array, "n codes"]:
        """The members' codes, side by side."""
        codes = jax.vmap(self._code, (0, None), 1)(params, flattened(cells.values))
        return flattened(codes)

    def score(self, params: PyTree, cells: Cells) -> Float[Array, " n"]:
        cells = jax.tree.map(flattened, cells)
        return jax.vmap(self._error, (0, None, None))(params, cells.values, cells).mean(0)

    def attribute(self, params: PyTree, cells: Cells) -> Attribution:
        if cells.values.ndim > 2:
            restored = self.by_member(params, cells).mean(1)
            return Attribution(jnp.square(residuals(restored, cells)), restored)
        # A cell's own error misleads: an odd value drags its reconstruction, and others', along.
        score = functools.partial(self.score, params)
        return attribute_by_repair(score, cells, self.impute(params, cells.values))

    def impute(self, params: PyTree, x: Float[Array, "n d"]) -> Float[Array, "n d"]:
        """Each cell as the others predict it: its mean over damaged copies that hide it."""
        turns = np.tile(np.arange(_IMPUTATIONS)[:, None], x.shape[-1])
        hidden = np.random.default_rng(0).permuted(turns < _TIMES_HIDDEN, axis=0)[:, None]
        restored = self.reconstruct(params, jnp.where(hidden, 0, x[None])).mean(0)
        return jnp.where(hidden, restored, 0).sum(0) / _TIMES_HIDDEN

    def _restored(self, params: PyTree, x: Float[Array, "... d"]) -> Float[Array, "... d"]:
        output: Any = self.network.apply(params, x)
        return output if self.own is None else output[1]

    def _code(self, params: PyTree, x: Float[Array, "n d"]) -> Any:
        if self.own is None:
            return Autoencoder(self.hidden).apply(params, x, method="encode")
        return required_code(self.network.apply(params, x)[0])

    def _error(
        self, params: PyTree, x: Float[Array, "... d"], target: Cells
    ) -> Float[Array, "..."]:
        """One member's mean over the observed cells, so that their count does not set the scale."""
        errors = jnp.where(target.observed, self._restored(params, x) - target.values, 0) ** 2
        return errors.sum(-1) / jnp.maximum(target.observed.sum(-1, dtype=jnp.float32), 1)

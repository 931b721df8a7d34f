"""A model and a choice of terms as a training step."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Int, Key, PyTree, Scalar

from mvad_jax.methods.template import Cells, memoized
from mvad_jax.methods.vae import terms
from mvad_jax.methods.vae.model import VariationalAutoencoder
from mvad_jax.networks import initialize, noise
from mvad_jax.training import Diagnostics, Hyper, TrainStep, in_turn, make_train_step
from mvad_jax.training.annealing import annealed

Batch = tuple[Cells, Int[Array, " n"]]


@dataclasses.dataclass(frozen=True)
class Objective:
    """The reconstruction loss plus `penalties`. A batch is cells and each row's condition."""

    model: VariationalAutoencoder
    penalties: tuple[terms.Term, ...]
    learns_prior: bool = False

    def init(self, rng: np.random.Generator, values: np.ndarray, noise_scale: float) -> PyTree:
        params = self.model.init(rng, values, noise_scale)
        code = np.zeros(self.model.hidden[-1], np.float32)
        if self.learns_prior:
            params["model"]["prior"] = np.zeros((2, self.model.conditions, len(code)), np.float32)
        if terms.relevance_kl in self.penalties:
            params["model"]["relevance"] = code
        if terms.judged_correlation in self.penalties:
            params["critic"] = initialize(rng, terms.CRITIC, code)
        return params

    @memoized
    def train_step(self) -> TrainStep:
        """Needs the hyper values dropout, those of `annealed`, and those of its terms."""
        step = make_train_step(self.loss, optax.adam, part="model")
        if terms.judged_correlation in self.penalties:
            step = in_turn(step, critic=make_train_step(self.critic_loss, _critic_adam, "critic"))
        return annealed(step)

    def loss(
        self, params: PyTree, key: Key[Array, ""], batch: Batch, hyper: Hyper
    ) -> tuple[Scalar, Diagnostics]:
        cells, condition = batch
        codes = self._codes(params, key, batch, hyper)
        output = self.model.output(params, codes.z, condition)
        total = self.model.reconstruction_loss(params, output, cells).mean()
        diagnostics = {"reconstruction": total}
        # The terms assume the standard normal. Changing units to it changes neither KL nor TC.
        z, _ = self.model.in_prior_units(params, codes.z, codes.log_variance, condition)
        mean, log_variance = self.model.in_prior_units(params, *codes[1:4])
        codes = codes._replace(z=z, mean=mean, log_variance=log_variance)
        for term in self.penalties:
            penalty, measured = term(params, codes, hyper)
            total, diagnostics = total + penalty, diagnostics | measured
        return total, diagnostics

    def critic_loss(
        self, params: PyTree, key: Key[Array, ""], batch: Batch, hyper: Hyper
    ) -> tuple[Scalar, Diagnostics]:
        codes = self._codes(params, key, batch, hyper)
        return terms.critic_loss(params, noise.fold(key, 2), codes.z), {}

    def _codes(self, params: PyTree, key: Array, batch: Batch, hyper: Hyper) -> terms.Codes:
        cells, condition = batch
        kept = noise.uniform(noise.fold(key, 0), cells.values.shape) > hyper["dropout"]
        damaged = jnp.where(kept, cells.values / (1 - hyper["dropout"]), 0)
        embedded = self.model.embed(params, damaged)
        mean, log_variance = self.model.posterior(params, embedded, condition)
        z = mean + jnp.exp(log_variance / 2) * noise.normal(noise.fold(key, 1), mean.shape)
        return terms.Codes(z, mean, log_variance, condition, self.model.conditions)


def _critic_adam(learning_rate: Scalar) -> optax.GradientTransformation:
    """Little momentum, because the critic's target moves."""
    return optax.adam(learning_rate, b1=0.5, b2=0.9)

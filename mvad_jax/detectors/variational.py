"""What the detectors of the VAE family share."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import flax.linen as nn
import numpy as np

from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.interface import WithCodes
from mvad_jax.detectors.settings import (
    COUNT,
    FRACTION,
    MODULE,
    POSITIVE,
    UNSET,
    WIDTHS,
    FromPaper,
    one_of,
    setting,
)
from mvad_jax.fitting.plan import Plan
from mvad_jax.methods.vae import fit
from mvad_jax.methods.vae.model import UNKNOWN, VariationalAutoencoder
from mvad_jax.methods.vae.terms import Term
from mvad_jax.numerics.blocks import map_blocks


class VariationalDetector(FromPaper, WithCodes, Detector):
    """The settings of every VAE. A member adds its loss terms and their weights.

    Args:
        hidden: The encoder's dense widths, ending with the code. Unset, they follow the data.
        network: "dense", for images "convolutional", or your own Linen module, in place of the
            encoder's hidden layers. If it has a method `decode`, that replaces the decoder too.
        channels: The channels of each convolution. Each halves the image.
        likelihood: "gaussian", or for images "bernoulli". "auto" is Bernoulli wherever it can be.
        noise_scale: The Gaussian likelihood's deviation, on the scale of `encode(X)`. Unset, it
            follows the data's variance.
        scoring: A row's loss when scoring: "error" is its squared error over twice `noise_scale`
            squared, plus KL. "elbo" is the negative ELBO, which for the Gaussian is the same.
            "residual" is "error" without KL.
        dropout: The share of input cells hidden in training. Unset, it is 0.3, or 0 with fewer
            than five features, too few to stand in for each other.
        epochs: Passes over the rows. Unset, training takes 400 to 1,400 steps.
        batch_size: Rows in each step.
        learning_rate: Adam's largest step size, between a warm-up and a cosine decay.
    """

    input_kinds: ClassVar[tuple[str, ...]] = ("table", "images")
    published_settings: ClassVar[Mapping[str, Any]] = {
        "likelihood": "auto",
        "scoring": "residual",
        "dropout": 0,
    }

    hidden: Sequence[int] | None = setting(None, WIDTHS | UNSET)
    network: str | nn.Module = setting(
        fit.Settings.network, one_of("dense", "convolutional") | MODULE
    )
    channels: Sequence[int] = setting(fit.Settings.channels, WIDTHS)
    likelihood: str = setting(fit.Settings.likelihood, one_of("gaussian", "bernoulli", "auto"))
    noise_scale: float | None = setting(None, POSITIVE | UNSET)
    scoring: str = setting(fit.Settings.scoring, one_of("error", "elbo", "residual"))
    dropout: float | None = setting(None, FRACTION | UNSET)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(fit.Settings.batch_size, COUNT)
    learning_rate: float = setting(fit.Settings.learning_rate, POSITIVE)

    def reconstruct(self, X: Any, *, condition: Any = None, units: str = "encoded") -> Any:
        """Each posterior's mean decoded, like `encode(X)` or else in its "original" units."""
        expected = self.fitted_.scorer.attribution(*self._encoded(X, condition)).expected
        return self._in_units(expected, units)

    def decode(self, codes: Any, *, condition: Any = None, units: str = "encoded") -> Any:
        """The row that each latent code stands for, in `units` as for `reconstruct`."""
        model, codes = self.fitted_.trained.method, np.asarray(codes, np.float32)
        if codes.ndim != 2 or codes.shape[1] != model.hidden[-1]:
            raise ValueError(
                f"codes must have the shape (n, {model.hidden[-1]}), not {codes.shape}"
            )
        condition = self._coded_or_unknown(condition, len(codes))
        if model.conditions > 1 and (condition == UNKNOWN).any():
            raise ValueError("decoding needs a condition: one for all codes, or one for each")
        return self._in_units(self._decode(codes, condition.clip(0)), units)

    def sample(
        self,
        count: int,
        random_state: int | None = 0,
        *,
        condition: Any = None,
        units: str = "encoded",
    ) -> Any:
        """Decode `count` draws from the prior, each under a random condition unless given one."""
        COUNT.check("count", count)
        model, rng = self.fitted_.trained.method, np.random.default_rng(random_state)
        codes = rng.standard_normal((count, model.hidden[-1]), np.float32)
        condition = self._coded_or_unknown(condition, count)
        drawn = rng.integers(model.conditions, size=count, dtype=np.int32)
        condition = np.where(condition == UNKNOWN, drawn, condition)
        mean, log_variance = model.prior(self.params_, condition)
        rows = self._decode(mean + np.exp(log_variance / 2) * codes, condition)
        return self._in_units(rows, units)

    def _plan_for(self, *terms: Term, **weights: float) -> Plan:
        return Plan(fit.fit, self.settings_as(fit.Settings, terms=terms, weights=weights))

    def _coded_or_unknown(self, condition: Any, rows: int) -> np.ndarray:
        return (
            np.full(rows, UNKNOWN, np.int32) if condition is None else self._coded(condition, rows)
        )

    def _decode(self, codes: np.ndarray, condition: np.ndarray) -> np.ndarray:
        model, params, _ = self.fitted_.scorer
        return map_blocks(VariationalAutoencoder.decode, model, params, codes, condition)

"""What the detectors of the VAE family share."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from jaxtyping import PyTree

from mvad_jax.detectors.autoencoding import AutoencodingDetector, run_method
from mvad_jax.detectors.settings import (
    COUNT,
    FRACTION,
    POSITIVE,
    UNSET,
    WIDTHS,
    one_of,
    setting,
)
from mvad_jax.fitting.passes import feed
from mvad_jax.methods.reconstruction import total_variance
from mvad_jax.methods.template import Cells, Trained
from mvad_jax.methods.vae.model import UNKNOWN, VariationalAutoencoder
from mvad_jax.methods.vae.objective import Objective
from mvad_jax.methods.vae.terms import Term
from mvad_jax.training import Run, Training

_PASSES = 35
_STEPS = (400, 1400)
_DROPOUT, _FEWEST_FEATURES_TO_DROP = 0.3, 5
_NATS_AT_STAKE = 160
_NOISE_SCALES = (0.005, 0.5)


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class VariationalDetector(AutoencodingDetector):
    """The settings of every VAE. A member adds its loss terms and their weights.

    Args:
        hidden: The encoder's dense widths, ending with the code. Unset, they follow the data.
        network: "dense", or for images "convolutional".
        channels: The channels of each convolution. Each halves the image.
        likelihood: "gaussian", or for images "bernoulli".
        noise_scale: The Gaussian likelihood's deviation, on the scale of `encode(X)`. Unset, it
            follows the data's variance.
        scoring: A row's loss when scoring: "error" is its squared error over twice `noise_scale`
            squared, plus KL. "elbo" is the negative ELBO, which for the Gaussian is the same.
        dropout: The share of input cells hidden in training. Unset, it is 0.3, or 0 with fewer
            than five features, too few to stand in for each other.
        epochs: Passes over the rows. Unset, training takes 400 to 1,400 steps.
        batch_size: Rows in each step.
        learning_rate: Adam's largest step size, between a warm-up and a cosine decay.
    """

    streams_epochs: ClassVar[bool] = True
    _terms: ClassVar[tuple[Term, ...]]

    hidden: Sequence[int] | None = setting(None, WIDTHS | UNSET)
    network: str = setting("dense", one_of("dense", "convolutional"))
    channels: Sequence[int] = setting((16, 32), WIDTHS)
    likelihood: str = setting("gaussian", one_of("gaussian", "bernoulli"))
    noise_scale: float | None = setting(None, POSITIVE | UNSET)
    scoring: str = setting("error", one_of("error", "elbo"))
    dropout: float | None = setting(None, FRACTION | UNSET)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(128, COUNT)
    learning_rate: float = setting(3e-3, POSITIVE)

    def decode(self, codes: Any, **given: Any) -> np.ndarray:
        """The row that each latent code stands for, on the scale of `encode(X)`."""
        model, codes = self._method, np.asarray(codes, np.float32)
        if codes.ndim != 2 or codes.shape[1] != model.hidden[-1]:
            raise ValueError(
                f"codes must have the shape (n, {model.hidden[-1]}), not {codes.shape}"
            )
        condition = self._given_conditions(len(codes), given)
        if model.conditions > 1 and (condition == UNKNOWN).any():
            raise ValueError("decoding needs a condition: one for all codes, or one for each")
        return self._decode(codes, condition.clip(0))

    def sample(self, count: int, random_state: int | None = 0, **given: Any) -> np.ndarray:
        """Decode `count` draws from the prior, each under a random condition unless given one."""
        COUNT.check("count", count)
        model, rng = self._method, np.random.default_rng(random_state)
        codes = rng.standard_normal((count, model.hidden[-1]), np.float32)
        condition = self._given_conditions(count, given)
        drawn = rng.integers(model.conditions, size=count, dtype=np.int32)
        return self._decode(codes, np.where(condition == UNKNOWN, drawn, condition))

    def _term_weights(self) -> dict[str, float]:
        """The hyper values that `_terms` read."""
        return {"beta": 1.0}

    def _train(self, rng: np.random.Generator, cells: Cells, **known: Any) -> Training[Trained]:
        rows, features = len(cells.values), cells.values[0].size
        held = _, condition = _with_condition(cells, known.get("condition"))
        model = self._new_model(cells.values.shape[1:], int(condition.max()) + 1)
        objective = Objective(model, self._terms)
        steps = int(np.clip(_PASSES * rows / self.batch_size, *_STEPS))
        batches, schedule, rows = feed(self, rng, held, steps, known.get("passes"), _with_condition)
        dropout = _DROPOUT if features >= _FEWEST_FEATURES_TO_DROP else 0
        step = objective.train_step()
        state = step.init(
            rng,
            objective.init(rng, cells.values, self.noise_scale or _noise_scale(cells.values)),
            learning_rate=self.learning_rate,
            dropout=dropout if self.dropout is None else self.dropout,
            rows=rows,
            steps=schedule.epochs * schedule.steps_per_epoch,
            steps_done=0,
            **self._term_weights(),
        )
        state, history = yield Run(step, state, batches, schedule)
        params: PyTree = {name: part for name, part in state.params.items() if name != "critic"}
        return Trained(model, params, history)

    def _new_model(self, shape: tuple[int, ...], conditions: int) -> VariationalAutoencoder:
        pixels, convolutional = len(shape) > 1, self.network == "convolutional"
        if not pixels and convolutional:
            raise ValueError("network='convolutional' is for images; a table takes 'dense'")
        if not pixels and self.likelihood == "bernoulli":
            raise ValueError("likelihood='bernoulli' is for images; a table takes 'gaussian'")
        if pixels:
            hidden: Sequence[int] = (128, 16) if convolutional else (256, 128, 16)
        else:
            hidden = (64, 64, int(np.clip(shape[0] // 2, 2, 16)))
        return VariationalAutoencoder(
            shape,
            tuple(map(int, self.hidden or hidden)),
            tuple(map(int, self.channels)) if convolutional else (),
            conditions,
            self.likelihood,
            self.scoring,
        )

    def _given_conditions(self, rows: int, given: dict[str, Any]) -> np.ndarray:
        return self._context(rows, **given).get("condition", np.full(rows, UNKNOWN, np.int32))

    def _decode(self, codes: np.ndarray, condition: np.ndarray) -> np.ndarray:
        params = self._fitted.scorer.params
        return run_method(VariationalAutoencoder.decode, self._method, params, codes, condition)


def _with_condition(cells: Cells, condition: np.ndarray | None = None) -> tuple[Cells, np.ndarray]:
    return cells, np.zeros(len(cells.values), np.int32) if condition is None else condition


def _noise_scale(values: np.ndarray) -> float:
    """Ignoring the code costs any data the same, so small or faint images do not collapse it."""
    return float(np.clip((total_variance(values) / (2 * _NATS_AT_STAKE)) ** 0.5, *_NOISE_SCALES))

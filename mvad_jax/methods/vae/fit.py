"""Training any member of the VAE family, and measuring what its conditions are worth."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import PyTree

from mvad_jax.methods.reconstruction import total_variance
from mvad_jax.methods.template import Cells, Trained, TrainingData, own_network
from mvad_jax.methods.vae.model import VariationalAutoencoder
from mvad_jax.methods.vae.objective import Objective
from mvad_jax.methods.vae.terms import Term, weighted_kl
from mvad_jax.numerics.blocks import map_blocks
from mvad_jax.numerics.linear import whitening
from mvad_jax.training import Run, Training

_PASSES = 35
_STEPS = (400, 1400)
_DROPOUT, _FEWEST_FEATURES_TO_DROP = 0.3, 5
_NATS_AT_STAKE = 160
_NOISE_SCALES = (0.005, 0.5)
_PROBE_ROWS, _PROBE_ROWS_EACH = 2048, 8
_VARIANCE_FLOOR = 1e-6


@dataclasses.dataclass(frozen=True)
class Settings:
    """The loss terms, the weights that they read, and the rest as `mvad_jax.CVAE` describes."""

    terms: tuple[Term, ...] = (weighted_kl,)
    weights: Mapping[str, float] = dataclasses.field(default_factory=lambda: {"beta": 1.0})
    hidden: Sequence[int] | None = None
    network: Any = "dense"
    channels: Sequence[int] = (16, 32)
    likelihood: str = "gaussian"
    noise_scale: float | None = None
    scoring: str = "error"
    dropout: float | None = None
    epochs: int | None = None
    batch_size: int = 128
    learning_rate: float = 3e-3
    contrast: float | None = None
    prior: str = "standard"


def fit(rng: np.random.Generator, data: TrainingData, settings: Settings) -> Training[Trained]:
    """Learn to generate the rows, each under its condition if it has one."""
    held = cells, condition = _with_condition(data)
    model = _model(cells.values.shape[1:], int(condition.max()) + 1, settings)
    objective = Objective(model, settings.terms, learns_prior=settings.prior == "conditional")
    steps = int(np.clip(_PASSES * len(condition) / settings.batch_size, *_STEPS))
    batches, schedule, rows = data.batches(rng, held, settings, steps, _with_condition)
    dropout = _DROPOUT if cells.values[0].size >= _FEWEST_FEATURES_TO_DROP else 0
    step = objective.train_step()
    state = step.start(
        rng,
        objective.init(rng, cells.values, settings.noise_scale or _noise_scale(cells.values)),
        learning_rate=settings.learning_rate,
        dropout=dropout if settings.dropout is None else settings.dropout,
        rows=rows,
        steps=schedule.epochs * schedule.steps_per_epoch,
        steps_done=0,
        **settings.weights,
    )
    state, history = yield Run(step, state, batches, schedule)
    params = {name: part for name, part in state.params.items() if name != "critic"}
    contrast = settings.contrast
    if model.conditions > 1 and (model.pixels if contrast is None else contrast > 0):
        params |= _contrast(rng, model, params, held, contrast)
    return Trained(model, params, history)


def fit_profiles(terms: np.ndarray, condition: np.ndarray) -> PyTree:
    """Each condition's mean profile, and one whitening for all. Every condition needs a row."""
    profiles = np.log1p(terms.reshape(len(terms), -1), dtype=float)
    centres = np.stack([profiles[condition == c].mean(0) for c in range(terms.shape[1])])
    deviations = profiles - centres[condition]
    covariance = deviations.T @ deviations / len(profiles)
    ridge = np.trace(covariance) / len(profiles) + _VARIANCE_FLOOR
    fitted = {"centres": centres, "whitening": whitening(covariance, ridge)}
    return {name: table.astype(np.float32) for name, table in fitted.items()}


def _contrast(
    rng: np.random.Generator,
    model: VariationalAutoencoder,
    params: PyTree,
    held: tuple[Cells, np.ndarray],
    contrast: float | None,
) -> PyTree:
    """The parameters of a contrasted score."""
    cells, condition = held
    counts = np.bincount(condition)
    each = max(_PROBE_ROWS // len(counts), _PROBE_ROWS_EACH)
    by_condition = np.split(np.argsort(condition, kind="stable"), counts.cumsum()[:-1])
    rows = np.concatenate([rng.permutation(group)[:each] for group in by_condition])
    probe, condition = Cells(cells.values[rows], cells.observed[rows]), condition[rows]
    terms = map_blocks(VariationalAutoencoder.terms, model, params, probe)
    if contrast is None:  # Conditions that the images do not reveal would only add noise.
        chance = np.bincount(condition).max() / len(condition)
        lead = (np.mean(terms.sum(2).argmin(1) == condition) - chance) / (1 - chance)
        contrast = max(0.0, lead) ** 2
    return {"contrast": np.array(contrast, np.float32), "profiles": fit_profiles(terms, condition)}


def _model(shape: tuple[int, ...], conditions: int, settings: Settings) -> VariationalAutoencoder:
    pixels, convolutional = len(shape) > 1, settings.network == "convolutional"
    if not pixels and convolutional:
        raise ValueError("network='convolutional' is for images; a table takes 'dense'")
    if not pixels and settings.likelihood == "bernoulli":
        raise ValueError("likelihood='bernoulli' is for images; a table takes 'gaussian'")
    if pixels:
        hidden: Sequence[int] = (128, 16) if convolutional else (256, 128, 16)
    else:
        hidden = (64, 64, int(np.clip(shape[0] // 2, 2, 16)))
    hidden = tuple(map(int, settings.hidden or hidden))
    channels = tuple(map(int, settings.channels)) if convolutional else ()
    likelihood = settings.likelihood
    if likelihood == "auto":
        likelihood = "bernoulli" if pixels else "gaussian"
    return VariationalAutoencoder(
        shape,
        hidden,
        channels,
        conditions,
        likelihood,
        settings.scoring,
        own=own_network(settings.network),
    )


def _with_condition(data: TrainingData) -> tuple[Cells, np.ndarray]:
    none = np.zeros(len(data.cells.values), np.int32)
    return data.cells, none if data.condition is None else data.condition


def _noise_scale(values: np.ndarray) -> float:
    """Ignoring the code costs any data the same, so small or faint images do not collapse it."""
    return float(np.clip((total_variance(values) / (2 * _NATS_AT_STAKE)) ** 0.5, *_NOISE_SCALES))

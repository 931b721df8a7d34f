"""Training collaborative autoencoders."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Array, PyTree, Scalar

from mvad_jax import losses
from mvad_jax.methods.aggregation import Aggregation, resolve_aggregation
from mvad_jax.methods.derm.model import CollaborativeAutoencoders
from mvad_jax.methods.derm.tracking import tracked
from mvad_jax.methods.template import Cells, Trained, TrainingData, own_network
from mvad_jax.numerics.blocks import compiled, map_blocks
from mvad_jax.training import Run, Training, tilted

_STEPS, _FEWEST_STEPS = 500, 100
_STEP_FEATURES = 2**20  # Bounds steps times features, so that a very wide table is not slow.


@dataclasses.dataclass(frozen=True)
class Settings:
    """As `mvad_jax.DERM` describes them."""

    members: int = 2
    hidden: Sequence[int] | None = None
    network: Any = None
    aggregation: Aggregation = "derm"
    t: float | None = None
    reduction: str = "mean"
    epochs: int | None = None
    batch_size: int = 128
    learning_rate: float = 2e-3
    dropout: float = 0.4
    jitter: float = 0.15
    loss_floor: float = 0.025
    track_weights: bool = False


def fit(rng: np.random.Generator, data: TrainingData, settings: Settings) -> Training[Trained]:
    """Learn to restore the ordinary rows of a table, and not the odd ones."""
    if settings.track_weights and data.all_rows is not None:
        raise ValueError("track_weights records every row, and this input is too large to hold")
    cells, features = data.cells, data.cells.values[0].size
    hidden = settings.hidden or ((64, 32) if features <= 128 else (128, 64))
    shape, own = cells.values.shape[1:], own_network(settings.network)
    method = CollaborativeAutoencoders(tuple(map(int, hidden)), shape, own)
    aggregate, t = resolve_aggregation(settings.aggregation, settings.t)
    step = method.train_step(aggregate, bool(settings.track_weights))
    params = method.init(rng, cells.values, settings.members)
    if data.all_rows is None:
        params = method.blind_to(params, ~cells.observed.any(0).ravel())
    state = step.start(
        rng,
        params,
        learning_rate=settings.learning_rate,
        t=t,
        dropout=settings.dropout,
        jitter=settings.jitter,
        loss_scale=_loss_scale(cells, settings),
        loss_floor=settings.loss_floor,
    )
    rows = len(cells.values)
    held = (cells, np.arange(rows, dtype=np.int32)) if settings.track_weights else cells
    batches, schedule, _ = data.batches(rng, held, settings, usual_steps(features))
    run = Run(step, state, batches, schedule)
    state, history = (yield from tracked(run, rows)) if settings.track_weights else (yield run)
    return Trained(method, state.params, history)


def usual_steps(features: int) -> int:
    """The length of training, unless epochs are set."""
    return min(_STEPS, max(_STEP_FEATURES // features, _FEWEST_STEPS))


def row_weights(
    method: CollaborativeAutoencoders, params: PyTree, cells: Cells, settings: Settings
) -> np.ndarray:
    """Each row's weight if all were one batch with no noise, where 1 is an average row's."""
    aggregate, t = resolve_aggregation(settings.aggregation, settings.t)
    errors = map_blocks(type(method).score, method, params, cells)
    if not len(errors):
        return np.empty(0)
    row_losses = errors * _loss_scale(cells, settings) + settings.loss_floor
    weights = np.asarray(compiled(_gradient_weights, aggregate, row_losses, t), float)
    return weights / weights.mean()


def _loss_scale(cells: Cells, settings: Settings) -> int:
    """A sum is taken as a multiple of the mean, so that gaps do not make a row look easy."""
    return (
        settings.members * math.prod(cells.values.shape[1:]) if settings.reduction == "sum" else 1
    )


def _gradient_weights(aggregate: Callable[..., Scalar], row_losses: Array, t: float) -> Array:
    return losses.gradient_weights(tilted(aggregate, {"t": t}), row_losses)

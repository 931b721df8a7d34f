"""Choosing the slots to judge, measuring their own laws, and training their networks."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import numpy as np

from mvad_jax.methods.cellwise.model import CellwiseNetworks, masks
from mvad_jax.methods.cellwise.quantiles import Quantiles
from mvad_jax.methods.cellwise.records import Blocks, Judged
from mvad_jax.methods.template import Cells, Trained, TrainingData
from mvad_jax.networks import initialize
from mvad_jax.numerics.blocks import take_rows
from mvad_jax.numerics.sampling import all_or_some, evenly_spaced
from mvad_jax.training import Run, Training

THRESHOLD = 6.0
"""The score above which a row is flagged, in nats."""

_STEPS, _FEWEST_STEPS, _MOST_PASSES = 400, 200, 20
_DECAY = 2.0
_SAMPLE_ROWS = 20_000
_MOST_JUDGED, _MOST_CLASSES = 64, 1024
_MOST_COMPARED = 2048


@dataclasses.dataclass(frozen=True)
class Settings:
    """As `mvad_jax.Cellwise` describes them."""

    width: int = 16
    epochs: int | None = None
    batch_size: int = 128
    learning_rate: float = 0.02
    dropout: float = 0.2
    error_share: float = 0.03
    sparsity: float = 0.8


class Columns(NamedTuple):
    """What an encoder knows of its features."""

    blocks: Blocks
    class_sizes: np.ndarray
    groups: np.ndarray
    """For each slot of a number or a class. Those of one group are hidden from each other."""
    has_gaps: np.ndarray
    """For each slot of a number, whether NaN is a gap in its column, rather than unknown."""

    @classmethod
    def of_matrix(cls, width: int) -> "Columns":
        """Standardised numbers, and nothing else."""
        return cls(Blocks(width), np.zeros(0, int), np.arange(width), np.ones(width, bool))


def fit(rng: np.random.Generator, data: TrainingData, settings: Settings) -> Training[Trained]:
    """Learn each column from the others, and not from the cells that are wrong."""
    columns = data.columns or Columns.of_matrix(data.cells.values.shape[1])
    method = CellwiseNetworks(columns.blocks, settings.width)
    sample = take_rows(data.cells, all_or_some(rng, len(data.cells.values), _SAMPLE_ROWS))
    judged = _judged(columns, sample)
    visible, owners = masks(judged)
    network = initialize(rng, method.network, visible.T[:1], visible, owners)

    def read(rows: TrainingData) -> object:
        return method.read(judged, rows.cells)

    # A short table would be learnt by heart, and its later rows would then look odd.
    steps = np.clip(
        _MOST_PASSES * len(data.cells.values) // settings.batch_size, _FEWEST_STEPS, _STEPS
    )
    batches, schedule, rows = data.batches(rng, read(data), settings, int(steps), read)
    steps = schedule.epochs * schedule.steps_per_epoch
    rows = min(rows, steps * settings.batch_size)
    step = method.train_step()
    state = step.start(
        rng,
        {"network": network, "judged": judged},
        learning_rate=settings.learning_rate,
        steps=steps,
        steps_done=0,
        dropout=settings.dropout,
        error_share=settings.error_share,
        sparsity=settings.sparsity / math.sqrt(rows),  # As chance correlations shrink.
        decay=_DECAY / rows,
    )
    state, history = yield Run(step, state, batches, schedule)
    return Trained(method, state.params, history)


def _judged(columns: Columns, sample: Cells) -> Judged:
    blocks = columns.blocks
    values, observed = map(blocks.numbers_of, sample)
    codes = blocks.codes_of(sample.values).astype(int)
    slots = _chosen(evenly_spaced(np.hstack([values, codes])), columns)
    numbers, categories = (
        slots[slots < blocks.numbers],
        slots[slots >= blocks.numbers] - blocks.numbers,
    )
    sizes, values, observed = (
        columns.class_sizes[categories],
        values[:, numbers],
        observed[:, numbers],
    )
    counts = [
        np.bincount(codes[:, at], minlength=columns.class_sizes[at]) + 0.5 for at in categories
    ]
    places = np.full(blocks.slots or blocks.numbers, len(slots))
    places[slots] = np.arange(len(slots))
    gap_shares = columns.has_gaps[numbers] * ((~observed).sum(0) + 0.5) / (len(values) + 1)
    judged: Any = (
        numbers,
        categories,
        Quantiles.fit(values, observed),
        gap_shares,
        np.arange(len(sizes)).repeat(sizes),
        np.concatenate([[], *map(np.arange, sizes)]),
        np.concatenate([[], *(own / own.sum() for own in counts)]),
        np.concatenate([[], *map(_doubts, counts)]),
        columns.groups[slots],
        places,
    )
    return jax.tree.map(_narrowed, Judged(*judged))


def _narrowed(array: np.ndarray) -> np.ndarray:
    return array.astype(np.int32 if array.dtype.kind == "i" else np.float32)


def _doubts(counts: np.ndarray) -> np.ndarray:
    doubts = np.minimum((2.5 / counts) ** 3, 1)
    doubts[-2] = max(doubts[-2], 0.1)  # The rare categories, which have nothing else in common.
    return doubts


def _chosen(table: np.ndarray, columns: Columns) -> np.ndarray:
    """All slots or, of a wide table, those most closely tied to another. The work is quadratic."""
    classes = np.append(np.zeros(columns.blocks.numbers, int), columns.class_sizes)
    if len(classes) <= _MOST_JUDGED and classes.sum() <= _MOST_CLASSES:
        return np.arange(len(classes))
    first = table[:, :_MOST_COMPARED]
    first = (first - first.mean(0)) / (first.std(0) + 1e-6)
    ties = np.abs(first.T @ first) / len(first)
    np.fill_diagonal(ties, 0)
    closest = ties.max(1)
    order = np.argsort(-closest, kind="stable")[:_MOST_JUDGED]
    order = order[np.cumsum(classes[order]) <= _MOST_CLASSES]
    if len(classes) > _MOST_JUDGED:
        by_chance = 2.2 * math.sqrt(math.log(len(ties)) / len(first))
        order = order[: max(np.count_nonzero(closest[order] > by_chance), 2)]
    return np.sort(order)

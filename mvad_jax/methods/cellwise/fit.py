"""Choosing the slots to judge, measuring their own laws, and training their networks."""

import dataclasses
import math
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.methods.cellwise.buckets import SHORT_ROWS, in_a_bucket
from mvad_jax.methods.cellwise.model import CellwiseNetworks, masks
from mvad_jax.methods.cellwise.quantiles import Quantiles
from mvad_jax.methods.cellwise.records import MOST_CLASSES, MOST_JUDGED, Columns, Judged
from mvad_jax.methods.template import Cells, Trained, TrainingData
from mvad_jax.networks import initialize
from mvad_jax.numerics.blocks import map_blocks, take_rows
from mvad_jax.numerics.sampling import all_or_some, evenly_spaced
from mvad_jax.training import Run, Training

THRESHOLD = 6.0
"""The score above which a row is flagged, in nats."""

_STEPS, _FEWEST_STEPS, _MOST_PASSES = 400, 200, 20
_DECAY = 2.0
_SAMPLE_ROWS = 20_000
_MOST_COMPARED = 2048
_UNREAD, _CHANCE = 0.05, 0.25  # Noise leaves kernels under 0.01, and a relation takes them to 0.5.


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


@in_a_bucket
def fit(rng: np.random.Generator, data: TrainingData, settings: Settings) -> Training[Trained]:
    """Learn each column from the others, and not from the cells that are wrong."""
    return (yield from train(rng, data, settings, untrained(rng, data, settings)))


def untrained(rng: np.random.Generator, data: TrainingData, settings: Settings) -> Trained:
    """The slots to judge, their own laws, and the networks' first weights."""
    columns = columns_of(data)
    sample = take_rows(data.cells, all_or_some(rng, len(data.cells.values), _SAMPLE_ROWS))
    return _with_networks(rng, CellwiseNetworks(columns.blocks, settings.width), columns, sample)


def columns_of(data: TrainingData) -> Columns:
    """As the encoder describes them, or else bare numbers."""
    return data.columns or Columns.of_matrix(data.cells.values.shape[1])


def train(
    rng: np.random.Generator, data: TrainingData, settings: Settings, first: Trained
) -> Training[Trained]:
    """From the `first` weights, on the slots as they are."""
    method, judged = first.method, first.params["judged"]

    def read(rows: TrainingData) -> object:
        if len(rows.cells.values) > SHORT_ROWS:  # Enough for compiling to pay.
            return map_blocks(CellwiseNetworks.read, method, judged, rows.cells)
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
        first.params,
        learning_rate=settings.learning_rate,
        steps=steps,
        steps_done=0,
        dropout=settings.dropout,
        error_share=settings.error_share,
        sparsity=settings.sparsity / math.sqrt(rows),  # As chance correlations shrink.
        decay=_DECAY / rows,
    )
    state, history = yield Run(step, state, batches, schedule)
    # On a long table the networks are most of the work, so they must be worth it.
    if len(data.cells.values) > SHORT_ROWS and _reads_nothing(state.params["network"]["params"]):
        none = _with_networks(rng, method, columns_of(data), take_rows(data.cells, slice(1)), [])
        return dataclasses.replace(none, history=history)
    return Trained(method, state.params, history)


def _with_networks(
    rng: np.random.Generator,
    method: CellwiseNetworks,
    columns: Columns,
    sample: Cells,
    slots: Any = None,
) -> Trained:
    """For these `slots`, or else for those most worth judging."""
    judged = _judged(columns, sample, slots)
    visible, owners = masks(judged)
    network = initialize(
        rng, method.network, np.zeros((1, len(visible)), np.float32), visible, owners
    )
    if columns.present is not None and visible.any():  # Spare features are no part of the fan-in.
        network["params"]["kernel"] *= visible.repeat(method.width, 1) / math.sqrt(
            visible.any(1).mean()
        )
    return Trained(method, {"network": network, "judged": judged})


def _reads_nothing(weights: PyTree) -> bool:
    """Whether the penalty has taken all first layers to zero, and left only chance in the lines."""
    lines = np.hstack([weights["line"], weights["class_line"]])
    return (
        np.abs(weights["kernel"]).max() < _UNREAD and np.linalg.norm(lines, axis=0).max() < _CHANCE
    )


def _judged(columns: Columns, sample: Cells, slots: Any) -> Judged:
    blocks = columns.blocks
    values, observed = map(blocks.numbers_of, sample)
    codes = blocks.codes_of(sample.values).astype(int)
    if slots is None:
        slots = _chosen(np.hstack([evenly_spaced(values), evenly_spaced(codes)]), columns)
    slots = np.asarray(slots, int)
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
        columns.present,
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
    if len(classes) <= MOST_JUDGED and classes.sum() <= MOST_CLASSES:
        return np.arange(len(classes))
    first = table[:, :_MOST_COMPARED].astype(np.float32)
    first = (first - first.mean(0)) / (first.std(0) + 1e-6)
    ties = np.abs(first.T @ first) / len(first)
    np.fill_diagonal(ties, 0)
    closest = ties.max(1)
    order = np.argsort(-closest, kind="stable")[:MOST_JUDGED]
    order = order[np.cumsum(classes[order]) <= MOST_CLASSES]
    if len(classes) > MOST_JUDGED:
        by_chance = 2.2 * math.sqrt(math.log(len(ties)) / len(first))
        order = order[: max(np.count_nonzero(closest[order] > by_chance), 2)]
    return np.sort(order)

"""The one training engine: step factories, batch sources and the driver that joins them."""

from mvad_jax.training.batches import BatchSource, ShuffledRows, StreamedBatches
from mvad_jax.training.checkpoints import checkpointing
from mvad_jax.training.driver import DivergenceError, History, Pause, train
from mvad_jax.training.members import over_members, stack_members
from mvad_jax.training.schedule import Schedule
from mvad_jax.training.steps import (
    Diagnostics,
    Hyper,
    TrainState,
    TrainStep,
    aggregated,
    in_turn,
    make_train_step,
    tilted,
)

__all__ = [
    "BatchSource",
    "Diagnostics",
    "DivergenceError",
    "History",
    "Hyper",
    "Pause",
    "Schedule",
    "ShuffledRows",
    "StreamedBatches",
    "TrainState",
    "TrainStep",
    "aggregated",
    "checkpointing",
    "in_turn",
    "make_train_step",
    "over_members",
    "stack_members",
    "tilted",
    "train",
]

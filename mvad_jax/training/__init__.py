"""The one training engine: step factories, batch sources and the driver that joins them."""

from mvad_jax.training.batches import (
    BatchSource,
    GroupedBatches,
    MemberBatches,
    ShuffledRows,
    StreamedBatches,
)
from mvad_jax.training.branches import side_by_side
from mvad_jax.training.callbacks import Callback
from mvad_jax.training.calls import Calling, called
from mvad_jax.training.checkpoints import checkpointing
from mvad_jax.training.chunks import History
from mvad_jax.training.devices import make_mesh, resident
from mvad_jax.training.driver import DivergenceError, Pause, train
from mvad_jax.training.members import fetched, over_members, stack_members, take_member
from mvad_jax.training.schedule import Schedule
from mvad_jax.training.sharing import once
from mvad_jax.training.steps import (
    Diagnostics,
    Hyper,
    Optimizer,
    TrainState,
    TrainStep,
    aggregated,
    aggregated_rows,
    in_bfloat16,
    in_turn,
    make_train_step,
    tilted,
    with_optimizer,
)
from mvad_jax.training.together import Run, Training, alternating, complete, train_together

__all__ = [
    "BatchSource",
    "Callback",
    "Calling",
    "Diagnostics",
    "DivergenceError",
    "GroupedBatches",
    "History",
    "Hyper",
    "MemberBatches",
    "Optimizer",
    "Pause",
    "Run",
    "Schedule",
    "ShuffledRows",
    "StreamedBatches",
    "TrainState",
    "TrainStep",
    "Training",
    "aggregated",
    "aggregated_rows",
    "alternating",
    "called",
    "checkpointing",
    "complete",
    "fetched",
    "in_bfloat16",
    "in_turn",
    "make_mesh",
    "make_train_step",
    "once",
    "over_members",
    "resident",
    "side_by_side",
    "stack_members",
    "take_member",
    "tilted",
    "train",
    "train_together",
    "with_optimizer",
]

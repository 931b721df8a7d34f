"""RDA's alternation between training and shrinking."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from mvad_jax.compiling import bounded_jit
from mvad_jax.methods.rda.glaring import glaring_rows
from mvad_jax.methods.rda.model import RobustAutoencoder, Split
from mvad_jax.methods.reconstruction import flattened
from mvad_jax.methods.template import Cells, Trained, TrainingData, own_network
from mvad_jax.training import (
    Calling,
    History,
    Pause,
    Run,
    Schedule,
    ShuffledRows,
    Training,
    alternating,
    called,
    fetched,
    once,
)

_STEPS_PER_ROUND = (25, 100)
_shrink = bounded_jit(RobustAutoencoder.shrink, static_argnums=0)


@dataclasses.dataclass(frozen=True)
class Settings:
    """As `mvad_jax.RDA` describes them."""

    penalty: str = "row"
    lam: float | None = None
    trim: bool = True
    relative: bool = True
    hidden: Sequence[int] | None = None
    network: Any = None
    tied: bool = False
    rounds: int = 30
    tolerance: float = 0.03
    epochs: int | None = None
    batch_size: int = 128
    learning_rate: float = 2.5e-3
    decay: float = 0.86


class _Rounds(NamedTuple):
    """Where the alternation stands, and the diagnostics of each round so far."""

    split: Split | None
    shrinkage: Any = None
    log: tuple[History, ...] = ()


def fit(rng: np.random.Generator, data: TrainingData, settings: Settings) -> Training[Trained]:
    """Train and shrink in turn, until the split stops moving or the rounds are over."""
    method = _method(data.cells.values, settings)
    cells, on_device, split = once(_first_split, data.cells, method.trim)
    step = method.train_step()
    start = step.start(rng, method.init(rng, cells.values), learning_rate=settings.learning_rate)
    lam = np.array(settings.lam, np.float32)  # None becomes NaN.

    def batches(split: Split) -> ShuffledRows:
        low_rank = Cells(split.low_rank, on_device.observed)
        return ShuffledRows(rng, (low_rank, split.weights), settings.batch_size)

    def shrink(rounds: _Rounds, pause: Pause) -> Calling[tuple[_Rounds, Pause]]:
        split, shrinkage, report = yield from called(
            _shrink, method, pause.state.params, on_device, rounds.split, lam
        )
        log = (*rounds.log, fetched(report))
        rate = np.float32(settings.learning_rate * settings.decay ** len(log))
        state = pause.state._replace(hyper={"learning_rate": rate})
        settled = settings.epochs is None and bool(log[-1]["movement"] < settings.tolerance)
        rounds = _Rounds(None if settled else split, shrinkage, log)  # It may be a sweep's memory.
        return rounds, Pause(pause.epoch, state, batches(split), settled)

    one_pass, epochs = (
        -(-len(cells.values) // settings.batch_size),
        settings.epochs or settings.rounds,
    )
    steps = one_pass if settings.epochs else int(np.clip(2 * one_pass, *_STEPS_PER_ROUND))
    pauses = {-(-epochs * done // settings.rounds) for done in range(1, settings.rounds + 1)}
    run = Run(step, start, batches(split), Schedule(epochs, steps), pauses=pauses)
    state, history, (_, shrinkage, log) = yield from alternating(run, _Rounds(split), shrink)
    by_round = {name: np.array([report[name] for report in log], float) for name in log[0]}
    return Trained(method, state.params | {"shrinkage": shrinkage}, history | by_round)


def _first_split(cells: Cells, trim: bool) -> tuple[Cells, Cells, Split]:
    """The cells as rows, the same on the device, and the split in which nothing is sparse."""
    cells = jax.tree.map(flattened, cells)
    trusted = ~glaring_rows(cells.values) if trim else np.ones(len(cells.values), bool)
    on_device = jax.device_put(cells)
    return cells, on_device, Split(on_device.values, on_device.values, trusted.astype(np.float32))


def _method(values: np.ndarray, settings: Settings) -> RobustAutoencoder:
    pixels, by_row = values.ndim > 2, settings.penalty == "row"
    own = own_network(settings.network)
    tied = bool(settings.tied) and own is None
    # A wide code would restore the anomalies too.
    narrow = 128 if pixels else 64, int(np.clip(values[0].size // 3, 1, 12))
    hidden = tuple(map(int, settings.hidden or ((400, 200) if tied and pixels else narrow)))
    trim, relative = by_row and bool(settings.trim), by_row and pixels and bool(settings.relative)
    return RobustAutoencoder(
        hidden, settings.penalty, tied, pixels, trim, relative, shape=values.shape[1:], own=own
    )

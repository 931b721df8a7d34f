"""RDA's alternation between training and shrinking."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.methods.rda.glaring import glaring_rows
from mvad_jax.methods.rda.model import RobustAutoencoder, Split
from mvad_jax.methods.reconstruction import flattened
from mvad_jax.methods.template import Cells
from mvad_jax.training import History, Pause, Run, Schedule, ShuffledRows, Training


class Rounds(NamedTuple):
    """How to alternate. The schedule's epochs are shared out among at most `most` rounds."""

    schedule: Schedule
    most: int
    batch_size: int
    learning_rate: float
    decay: float
    tolerance: float


def alternate(
    rng: np.random.Generator,
    method: RobustAutoencoder,
    cells: Cells,
    lam: float | None,
    rounds: Rounds,
) -> Training[tuple[PyTree, History]]:
    """The parameters and history as of the round in which the split stopped moving."""
    cells = jax.tree.map(flattened, cells)
    step = method.train_step()
    start = step.init(rng, method.init(rng, cells.values), learning_rate=rounds.learning_rate)
    trusted = ~glaring_rows(cells.values) if method.trim else np.ones(len(cells.values), bool)
    split = Split(cells.values, cells.values, trusted.astype(np.float32))
    on_device, wanted = jax.device_put(cells), np.array(lam, np.float32)  # None becomes NaN.
    log: list[History] = []
    shrinkage = None

    def batches() -> ShuffledRows:
        low_rank = Cells(split.low_rank, cells.observed)
        return ShuffledRows(rng, (low_rank, split.weights), rounds.batch_size)

    def shrink(pause: Pause) -> Pause:
        nonlocal split, shrinkage
        split, shrinkage, report = _shrink(method, pause.state.params, on_device, split, wanted)
        log.append(jax.device_get(report))
        rate = np.float32(rounds.learning_rate * rounds.decay ** len(log))
        state = pause.state._replace(hyper={"learning_rate": jax.device_put(rate)})
        return Pause(pause.epoch, state, batches(), bool(log[-1]["movement"] < rounds.tolerance))

    epochs = rounds.schedule.epochs
    pauses = {-(-epochs * done // rounds.most) for done in range(1, rounds.most + 1)}
    state, history = yield Run(step, start, batches(), rounds.schedule, shrink, pauses)
    by_round = {name: np.array([report[name] for report in log], float) for name in log[0]}
    return state.params | {"shrinkage": shrinkage}, history | by_round


_shrink = jax.jit(RobustAutoencoder.shrink, static_argnums=0)

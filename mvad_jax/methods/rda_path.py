"""RDA's alternation between training and shrinking, for a whole path of lambdas at once."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.methods.base import Cells
from mvad_jax.methods.rda import RobustAutoencoder, Split, shrink_members
from mvad_jax.training import (
    History,
    Pause,
    Schedule,
    ShuffledRows,
    over_members,
    stack_members,
    train,
)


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
    lambdas: Sequence[float | None],
    rounds: Rounds,
    progress: bool = True,
) -> list[tuple[PyTree, History]]:
    """Each lambda's parameters and history, as of the round in which it converged.

    All start from the same weights and see the same rows, so each ends as it would alone.
    """
    cells = jax.tree.map(lambda leaf: leaf.reshape(len(leaf), -1), cells)
    step = method.train_step()
    start = step.init(rng, method.init(rng, cells.values), learning_rate=rounds.learning_rate)
    wanted = np.array(lambdas, np.float32)  # None becomes NaN.
    values, observed = (np.repeat(leaf[:, None], len(wanted), axis=1) for leaf in cells)
    split = Split(values, values, np.ones(values.shape[:2], np.float32))
    cells = jax.device_put(cells)
    log: list[History] = []
    ends: dict[int, tuple[PyTree, int, int]] = {}

    def batches() -> ShuffledRows:
        return ShuffledRows(
            rng, (Cells(split.low_rank, observed), split.weights), rounds.batch_size
        )

    def shrink(pause: Pause) -> Pause:
        nonlocal split
        split, shrinkage, report = shrink_members(method, pause.state.params, cells, split, wanted)
        log.append(jax.device_get(report))
        params = jax.device_get(pause.state.params | {"shrinkage": shrinkage})
        done = (log[-1]["movement"] < rounds.tolerance) | (pause.epoch == rounds.schedule.epochs)
        for member in np.flatnonzero(done):
            ends.setdefault(int(member), (params, pause.epoch, len(log)))
        rate = np.full_like(wanted, rounds.learning_rate * rounds.decay ** len(log))
        state = pause.state._replace(hyper={"learning_rate": jax.device_put(rate)})
        return pause._replace(state=state, batches=batches(), stop=len(ends) == len(wanted))

    epochs = rounds.schedule.epochs
    _, history = train(
        over_members(step, shared_batch=False),
        jax.device_put(stack_members([start] * len(wanted))),
        batches(),
        rounds.schedule,
        between=shrink,
        pauses={-(-epochs * done // rounds.most) for done in range(1, rounds.most + 1)},
        progress=progress,
    )

    def result(member: int) -> tuple[PyTree, History]:
        params, epoch, count = ends[member]
        by_round = {
            name: np.array([r[name][member] for r in log[:count]], float) for name in log[0]
        }
        own = jax.tree.map(lambda leaf: np.array(leaf[member]), params)
        return own, {"loss": history["loss"][:epoch, member]} | by_round

    return [result(member) for member in range(len(wanted))]

"""Collaborative autoencoders trained under DERM."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import jax
import numpy as np
from jaxtyping import Array, PyTree, Scalar

from mvad_jax import losses
from mvad_jax.detectors.aggregation import AGGREGATION
from mvad_jax.detectors.network import NetworkDetector
from mvad_jax.detectors.settings import (
    COUNT,
    FLAG,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    REAL,
    UNSET,
    WIDTHS,
    setting,
)
from mvad_jax.fitting.passes import feed
from mvad_jax.fitting.scorer import to_cells
from mvad_jax.methods.aggregation import resolve_aggregation
from mvad_jax.methods.derm.model import CollaborativeAutoencoders
from mvad_jax.methods.template import Cells, Trained
from mvad_jax.numerics.blocks import in_blocks
from mvad_jax.storable import storable
from mvad_jax.training import Pause, Run, Training, tilted

_STEPS, _FEWEST_STEPS = 500, 100
_STEP_FEATURES = 2**20  # Bounds steps times features, so that a very wide table is not slow.


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class DERM(NetworkDetector):
    """Autoencoders that learn the ordinary rows of a contaminated table and not the odd ones.

    Args:
        members: The number of autoencoders. They see one batch and share each row's weight.
        hidden: The encoder's widths, ending with the code. Unset, they follow the table's width.
        aggregation: How a batch's row losses become one: "derm", "term", "erm", or a JAX function
            of the losses. A function with a parameter named `t` is given `t`.
        t: DERM's power (1 if unset), or TERM's tilt (-1 if unset).
        epochs: Passes over the rows. Unset, training takes about 500 steps; fewer if very wide.
        batch_size: Rows in each step.
        learning_rate: Adam's step size.
        dropout: The share of input cells hidden in training.
        jitter: The deviation of the noise added to the other input cells in training.
        loss_floor: Added to each row's loss. It caps the weight of rows that are already learnt.
        track_weights: Record each row's gradient weight after every epoch, in
            `history_["weights"]`.
    """

    streams_epochs: ClassVar[bool] = True

    members: int = setting(2, COUNT)
    hidden: Sequence[int] | None = setting(None, WIDTHS | UNSET)
    aggregation: str | Callable[..., Scalar] = setting("derm", AGGREGATION)
    t: float | None = setting(None, REAL | UNSET)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(128, COUNT)
    learning_rate: float = setting(2e-3, POSITIVE)
    dropout: float = setting(0.4, FRACTION)
    jitter: float = setting(0.15, NON_NEGATIVE)
    loss_floor: float = setting(0.025, NON_NEGATIVE)
    track_weights: bool = setting(False, FLAG)

    def gradient_weights(self, X: Any) -> np.ndarray:
        """Each row's pull on the gradient if `X` were one batch, where 1 is an average row's."""
        self.check_settings()
        scorer = self._fitted.scorer
        return self._weights(scorer.method, scorer.params, to_cells(self.encode(X)))

    def reconstruct(self, X: Any) -> np.ndarray:
        """Each member's reconstruction of `encode(X)`, as `(members, rows, features)`."""
        scorer = self._fitted.scorer
        job = functools.partial(_reconstructions, scorer.method, scorer.params)
        return in_blocks(job, to_cells(self.encode(X))).swapaxes(0, 1)

    def _train(self, rng: np.random.Generator, cells: Cells, **known: Any) -> Training[Trained]:
        if self.track_weights and "passes" in known:
            raise ValueError("track_weights records every row, and this input is too large to hold")
        features = cells.values.shape[1]
        hidden = self.hidden or ((64, 32) if features <= 128 else (128, 64))
        method = CollaborativeAutoencoders(tuple(map(int, hidden)))
        aggregate, t = resolve_aggregation(self.aggregation, self.t)
        step = method.train_step(aggregate)
        state = step.init(
            rng,
            method.init(rng, features, self.members),
            learning_rate=self.learning_rate,
            t=t,
            dropout=self.dropout,
            jitter=self.jitter,
            loss_floor=self.loss_floor,
        )
        steps = min(_STEPS, max(_STEP_FEATURES // features, _FEWEST_STEPS))
        batches, schedule, _ = feed(self, rng, cells, steps, known.get("passes"))
        weights = []

        def record_weights(pause: Pause) -> Pause:
            weights.append(self._weights(method, pause.state.params, cells))
            return pause

        state, history = yield Run(
            step,
            state,
            batches,
            schedule,
            between=record_weights if self.track_weights else None,
        )
        return Trained(
            method, state.params, history | ({"weights": np.stack(weights)} if weights else {})
        )

    def _weights(self, method: Any, params: PyTree, cells: Cells) -> np.ndarray:
        aggregate, t = resolve_aggregation(self.aggregation, self.t)
        row_losses = in_blocks(functools.partial(_errors, method, params), cells) + self.loss_floor
        if not len(row_losses):
            return np.empty(0)
        weights = np.asarray(_gradient_weights(aggregate, row_losses, t), float)
        return weights / weights.mean()


_errors = jax.jit(CollaborativeAutoencoders.score, static_argnums=0)


@functools.partial(jax.jit, static_argnums=0)
def _reconstructions(method: CollaborativeAutoencoders, params: PyTree, cells: Cells) -> Array:
    return method.reconstruct(params, cells.values).swapaxes(0, 1)


@functools.partial(jax.jit, static_argnums=0)
def _gradient_weights(aggregate: Callable[..., Scalar], row_losses: Array, t: float) -> Array:
    return losses.gradient_weights(tilted(aggregate, {"t": t}), row_losses)

"""Self-supervised tasks that learn a representation from rows believed to be normal."""

import dataclasses
import functools
from typing import Protocol, runtime_checkable

import numpy as np
import optax
from jaxtyping import Array, Float, Key, PyTree, Scalar

from mvad_jax.compiling import bounded_jit
from mvad_jax.methods.template import memoized
from mvad_jax.numerics.blocks import map_rows
from mvad_jax.numerics.sampling import key_from, new_seed
from mvad_jax.storable import OwnCode, storable
from mvad_jax.training import (
    Calling,
    Diagnostics,
    Hyper,
    TrainState,
    TrainStep,
    called,
    make_train_step,
)

_BLOCK_ROWS = 128


@runtime_checkable
class Pretext(Protocol):
    """A task that needs no labels. An instance holds settings only, and is hashable."""

    def init(self, key: Key[Array, ""], example: Array) -> PyTree:
        """The first weights."""

    def loss(
        self, params: PyTree, key: Key[Array, ""], batch: Array, hyper: Hyper
    ) -> tuple[Scalar, Diagnostics]:
        """The loss of one batch."""

    def features(self, params: PyTree, example: Array) -> Float[Array, " features"]:
        """The representation of one example."""


@storable
@dataclasses.dataclass(frozen=True)
class OwnTask:
    """A user's `Pretext`, whose weights a model file holds."""

    own: OwnCode

    def init(self, key: Key[Array, ""], example: Array) -> PyTree:
        return self.own.value.init(key, example)

    def loss(
        self, params: PyTree, key: Key[Array, ""], batch: Array, hyper: Hyper
    ) -> tuple[Scalar, Diagnostics]:
        return self.own.value.loss(params, key, batch, hyper)

    def features(self, params: PyTree, example: Array) -> Float[Array, " features"]:
        return self.own.value.features(params, example).ravel()


@memoized
def _step(task: Pretext) -> TrainStep:
    return make_train_step(task.loss, optax.adam)


@functools.partial(bounded_jit, static_argnums=0)
def represent(task: Pretext, params: PyTree, examples: Array) -> Float[Array, "n features"]:
    """Every example's representation, in bounded memory."""
    return map_rows(functools.partial(task.features, params), examples, _BLOCK_ROWS)


@functools.partial(bounded_jit, static_argnums=0)
def _first_weights(task: Pretext, seed: Array, example: Array) -> PyTree:
    return task.init(key_from(seed), example)


def start_pretext(
    rng: np.random.Generator, task: Pretext, example: np.ndarray, learning_rate: float
) -> Calling[tuple[TrainStep, TrainState]]:
    """The task's training step, and the state before the first one."""
    step = _step(task)
    first = yield from called(_first_weights, task, new_seed(rng), example)
    return step, step.start(rng, first, learning_rate=learning_rate)

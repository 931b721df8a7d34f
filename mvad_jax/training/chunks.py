"""Running many steps in each call of one compiled loop, without ever leaving the device idle."""

import dataclasses
import functools
import time
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import PyTree

from mvad_jax.compiling import Effort, bounded_jit
from mvad_jax.training.batches import BatchSource, Dealt
from mvad_jax.training.dealing import Deal, Dealer
from mvad_jax.training.devices import replicated, shard_batches, state_shardings
from mvad_jax.training.steps import Diagnostics, TrainState, TrainStep

History = dict[str, np.ndarray]
Progress = Iterator[tuple[TrainState, History]]
"""States, each with the scalar diagnostics of the steps since the one before."""

_HOST_BYTES, _DEVICE_BYTES = 4 * 2**20, 128 * 2**20
_MOST_STEPS = 256
_BRIEF_STEPS, _BRIEF_BYTES = 1000, 2**29
# Short enough for the progress bar and for Ctrl-C, long enough to hide the cost of a call.
_SECONDS = 0.25


def effort_for_run(state: TrainState, batches: BatchSource, steps: int) -> Effort:
    """By its steps, and the bytes that they all touch."""
    state_bytes = sum(getattr(leaf, "nbytes", 0) for leaf in jax.tree.leaves(state))
    brief = steps <= _BRIEF_STEPS and steps * (state_bytes + batches.batch_bytes) <= _BRIEF_BYTES
    return Effort.SOME if brief else Effort.FULL


def paced_chunks(
    step: TrainStep,
    batches: BatchSource,
    state: TrainState,
    steps: int,
    *,
    effort: Effort = Effort.FULL,
) -> Progress:
    """For one CPU, where compiling is the larger cost: one program runs chunks of any length."""
    # Each call copies the state, which a wide network must share among several steps.
    capacity = max(_capacity(batches, _HOST_BYTES), min(_capacity(batches, 8 * _HOST_BYTES), 16))

    def fetched(state: TrainState, scalars: Diagnostics, count: int) -> tuple[TrainState, History]:
        return state, {name: np.asarray(values)[:count] for name, values in scalars.items()}

    running, allowance = None, 8
    while steps:
        began, count = time.perf_counter(), min(allowance, capacity, steps)
        state, scalars = _some_steps(
            step, state, batches.take(count, capacity), count, effort=effort
        )
        if running:
            yield fetched(*running)
            pace = running[2] / (time.perf_counter() - began)
            allowance = int(np.clip(pace * _SECONDS, 1, 4 * count))
        running, steps = (state, scalars, count), steps - count
    if running:
        yield fetched(*running)


def queued_chunks(
    step: TrainStep,
    batches: BatchSource,
    state: TrainState,
    steps: int,
    *,
    steps_per_epoch: int,
    mesh: Mesh | None,
    whole_batches: bool,
) -> Progress:
    """For accelerators and meshes. The state is donated, and losses are read once an epoch.

    Lengths are fixed when compiling, because a GPU asks the host about every turn of a loop whose
    length it does not know, and because all processes must make the same calls.
    """
    dealer = batches.dealer if isinstance(batches, Dealt) and not mesh else None
    dealer = dealer if dealer and dealer.resident else None
    capacity = _capacity(dealer or batches, _DEVICE_BYTES)
    # A length that divides the run needs no second program for the remainder.
    length = next((n for n in range(capacity, capacity // 4, -1) if steps % n == 0), capacity)
    state = _copy(jax.device_put(state, mesh and state_shardings(mesh, state)))
    unread: list[Diagnostics] = []
    for done in range(0, steps, length):
        count = min(length, steps - done)
        stacked = dealer.deal(count, count) if dealer else batches.take(count, count)
        if mesh:
            stacked = shard_batches(mesh, step.batch_axes, stacked, whole_batches)
        finished = _copy(state) if len(unread) * length >= steps_per_epoch else None
        state, scalars = all_steps(step, mesh, state, stacked)
        if finished:
            yield finished, joined(jax.device_get(unread))
            unread = []
        unread.append(scalars)
    if unread:
        yield state, joined(jax.device_get(unread))


def joined(chunks: list[History]) -> History:
    """The diagnostics of consecutive chunks as those of one."""
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


@functools.partial(bounded_jit, static_argnums=(0, 1), donate_argnums=2, exact=False)
def all_steps(
    step: TrainStep, mesh: Mesh | None, state: TrainState, batches: PyTree
) -> tuple[TrainState, Diagnostics]:
    """A step on each of the stacked `batches`, or of a `Deal`. It uses up `state`."""
    if isinstance(batches, Deal):
        update, batch, batches = step.update, batches.batch, batches.rows()
        step = dataclasses.replace(step, update=lambda state, rows: update(state, batch(rows)))
    result = _loop(step, state, batches, len(jax.tree.leaves(batches)[0]))
    if mesh is None:
        return result
    shardings = state_shardings(mesh, state), replicated(mesh)
    return jax.lax.with_sharding_constraint(result, shardings)


def _loop(
    step: TrainStep, state: TrainState, batches: PyTree, count: int
) -> tuple[TrainState, Diagnostics]:
    """`lax.scan` over the first `count` batches, where the count may be traced."""

    @jax.jit  # noqa: TID251  Traced once, for both the shapes and the loop.
    def scalar_step(state: TrainState, index: jax.Array) -> tuple[TrainState, Diagnostics]:
        state, diagnostics = step(state, jax.tree.map(lambda leaf: leaf[index], batches))
        if unknown := [name for name in step.recorded if name not in diagnostics]:
            raise ValueError(f"the step reports no {unknown[0]!r}, only {', '.join(diagnostics)}")
        shape = diagnostics["loss"].shape
        scalars = [name for name, value in diagnostics.items() if jnp.shape(value) == shape]
        return state, {name: diagnostics[name] for name in (*scalars, *step.recorded)}

    def body(index: jax.Array, carry: tuple[TrainState, Diagnostics]) -> PyTree:
        state, scalars = scalar_step(carry[0], jnp.int32(index))
        return state, jax.tree.map(lambda log, value: log.at[index].set(value), carry[1], scalars)

    capacity = len(jax.tree.leaves(batches)[0])
    shapes = scalar_step.eval_shape(state, jnp.int32(0))[1]
    logs = jax.tree.map(lambda spec: jnp.zeros((capacity, *spec.shape), spec.dtype), shapes)
    return jax.lax.fori_loop(0, count, body, (state, logs))


_some_steps = bounded_jit(_loop, static_argnums=0, exact=False)
_copy = bounded_jit(functools.partial(jax.tree.map, jnp.copy))


def _capacity(batches: BatchSource | Dealer, budget: int) -> int:
    return int(np.clip(budget // batches.batch_bytes, 1, _MOST_STEPS))

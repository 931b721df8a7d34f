"""Factories that turn a loss and an optimiser into a pure training step."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Key, PyTree, Scalar

from mvad_jax.compiling import bounded_jit
from mvad_jax.losses import gradient_weights
from mvad_jax.networks import noise

Hyper = Mapping[str, Any]
Diagnostics = dict[str, Array]
BatchLoss = Callable[[PyTree, Key[Array, ""], PyTree, Hyper], tuple[Scalar, Diagnostics]]
ExampleLoss = Callable[[PyTree, Key[Array, ""], PyTree, Hyper], Any]
Optimizer: TypeAlias = optax.GradientTransformation | Callable[[Any], optax.GradientTransformation]

ROWS, MEMBERS = "rows", "members"


class TrainState(NamedTuple):
    """All that one step hands to the next. Every leaf is a plain array."""

    params: PyTree
    opt_state: PyTree
    hyper: Hyper
    """Continuous settings. They are traced: changing one compiles nothing, and they `vmap`."""
    key_data: Array
    step: Array


@dataclasses.dataclass(frozen=True)
class TrainStep:
    """A pure function `(state, batch) -> (state, diagnostics)`, and the way to its first state."""

    update: Callable[[TrainState, PyTree], tuple[TrainState, Diagnostics]]
    init_optimizer: Callable[[PyTree, Hyper], PyTree]
    batch_axes: tuple[str, ...] = (ROWS,)
    """What the leading axes of a batch count, by the names of a mesh's axes."""

    def __call__(self, state: TrainState, batch: PyTree) -> tuple[TrainState, Diagnostics]:
        return self.update(state, batch)

    def init(
        self, key: Key[Array, ""] | np.random.Generator, params: PyTree, **hyper: Any
    ) -> TrainState:
        """The state before the first step. `key` seeds the noise that the loss draws."""
        if isinstance(key, np.random.Generator):
            key_data = key.integers(2**32, size=2, dtype=np.uint32)
        else:
            key_data = jax.random.key_data(key)[:2]  # type: ignore[assignment]
        return _first_state(self, key_data, params, hyper)


def make_train_step(loss: BatchLoss, optimizer: Optimizer, part: str | None = None) -> TrainStep:
    """One gradient step on `loss(params, key, batch, hyper) -> (scalar, diagnostics)`.

    `optimizer` is an Optax optimiser, or a factory such as `optax.adam`, which is called with
    `hyper["learning_rate"]`. With `part`, only `params[part]` is trained. The step's diagnostics
    are the loss's, with its value under "loss" unless the loss reports its own.
    """

    def built(hyper: Hyper) -> optax.GradientTransformation:
        return optimizer(hyper["learning_rate"]) if callable(optimizer) else optimizer

    def trained(params: PyTree) -> PyTree:
        return params if part is None else params[part]

    def merged(params: PyTree, new: PyTree) -> PyTree:
        return new if part is None else {**params, part: new}

    def update(state: TrainState, batch: PyTree) -> tuple[TrainState, Diagnostics]:
        key = noise.fold(jax.random.wrap_key_data(state.key_data, impl="threefry2x32"), state.step)

        def objective(free: PyTree) -> tuple[Scalar, Diagnostics]:
            return loss(merged(state.params, free), key, batch, state.hyper)

        free = trained(state.params)
        (value, diagnostics), gradients = jax.value_and_grad(objective, has_aux=True)(free)
        updates, opt_state = built(state.hyper).update(gradients, state.opt_state, free)
        params = merged(state.params, optax.apply_updates(free, updates))
        state = state._replace(params=params, opt_state=opt_state, step=state.step + 1)
        return state, {"loss": value, **diagnostics}

    return TrainStep(update, lambda params, hyper: built(hyper).init(trained(params)))


def in_turn(main: TrainStep, **others: TrainStep) -> TrainStep:
    """Run several steps on each batch, each with its own optimiser, as adversarial training does.

    The diagnostics of the step passed as `critic=` appear as "critic_loss" and so on.
    """
    steps = {"": main} | {f"{name}_": step for name, step in others.items()}

    def update(state: TrainState, batch: PyTree) -> tuple[TrainState, Diagnostics]:
        opt_states = dict(state.opt_state)
        diagnostics: Diagnostics = {}
        for prefix, step in steps.items():
            state, own = step(state._replace(opt_state=opt_states[prefix]), batch)
            opt_states[prefix] = state.opt_state
            diagnostics |= {prefix + name: value for name, value in own.items()}
        return state._replace(opt_state=opt_states), diagnostics

    def init_optimizer(params: PyTree, hyper: Hyper) -> PyTree:
        return {prefix: step.init_optimizer(params, hyper) for prefix, step in steps.items()}

    return TrainStep(update, init_optimizer)


@functools.lru_cache(maxsize=64)
def in_bfloat16(step: TrainStep) -> TrainStep:
    """`step` with its matrix products, forward and backward, taken in bfloat16.

    They accumulate in float32, and parameters, losses and the optimiser stay float32.
    """

    def update(state: TrainState, batch: PyTree) -> tuple[TrainState, Diagnostics]:
        with jax.default_matmul_precision("BF16_BF16_F32"):
            return step(state, batch)

    return dataclasses.replace(step, update=update)


def aggregated(
    example_loss: ExampleLoss,
    aggregate: Callable[..., Scalar],
    collaborative: bool = False,
    gradient_norms: bool = False,
) -> BatchLoss:
    """A batch loss from `example_loss(params, key, example, hyper)` and an aggregate like `derm`.

    The diagnostics hold each row's "losses" and gradient "weights". An example loss may also
    return `(loss, terms)`, a dict of scalars whose batch means are then reported too.

    If `collaborative`, the parameters have a first axis over members, and a row's loss is the mean
    of theirs: they all give that row the same weight.

    With `gradient_norms`, the diagnostics also hold the length of each row's own gradient.
    """

    def row_losses(params: PyTree, keys: Array, batch: PyTree, hyper: Hyper) -> tuple[Array, Any]:
        over_rows = jax.vmap(example_loss, (None, 0, 0, None))
        if collaborative:
            by_member = jax.vmap(over_rows, (0, None, None, None))(params, keys, batch, hyper)
            result = jax.tree.map(lambda values: values.mean(0), by_member)
        else:
            result = over_rows(params, keys, batch, hyper)
        return result if isinstance(result, tuple) else (result, {})

    def gradient_norm(params: PyTree, key: Array, row: PyTree, hyper: Hyper) -> Scalar:
        alone = jax.tree.map(lambda leaf: leaf[None], (key, row))
        return optax.tree.norm(jax.grad(lambda p: row_losses(p, *alone, hyper)[0][0])(params))

    def loss(params: PyTree, key: Array, batch: PyTree, hyper: Hyper) -> tuple[Scalar, Diagnostics]:
        keys = noise.split(key, len(jax.tree.leaves(batch)[0]))
        losses, terms = row_losses(params, keys, batch, hyper)
        reduce = tilted(aggregate, hyper)
        rows = {"losses": losses, "weights": gradient_weights(reduce, losses)}
        if gradient_norms:
            each_row = jax.vmap(gradient_norm, (None, 0, 0, None))
            rows["gradient_norms"] = each_row(jax.lax.stop_gradient(params), keys, batch, hyper)
        return reduce(losses), jax.tree.map(jnp.mean, terms) | rows

    return loss


def tilted(aggregate: Callable[..., Scalar], hyper: Hyper) -> Callable[[Array], Scalar]:
    """`aggregate` as a function of the losses alone, given `hyper["t"]` if it asks for a `t`."""
    wants_t = "t" in hyper and "t" in inspect.signature(aggregate).parameters
    bound = "t" in getattr(aggregate, "keywords", ())
    return functools.partial(aggregate, t=hyper["t"]) if wants_t and not bound else aggregate


@functools.partial(bounded_jit, static_argnums=0)
def _first_state(step: TrainStep, key_data: Array, params: PyTree, hyper: Hyper) -> TrainState:
    hyper = jax.tree.map(lambda value: jnp.asarray(value, jnp.float32), hyper)
    opt_state = step.init_optimizer(params, hyper)
    return TrainState(params, opt_state, hyper, key_data, jnp.zeros((), jnp.uint32))

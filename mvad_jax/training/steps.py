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

from mvad_jax.compiling import Effort, bounded_jit
from mvad_jax.losses import gradient_weights
from mvad_jax.networks import noise
from mvad_jax.networks.stateful import after_step, in_scoring, in_training, learnable

Hyper = Mapping[str, Any]
Diagnostics = dict[str, Array]
BatchLoss = Callable[[PyTree, Key[Array, ""], PyTree, Hyper], tuple[Scalar, Diagnostics]]
ExampleLoss = Callable[[PyTree, Key[Array, ""], PyTree, Hyper], Any]
Optimizer: TypeAlias = optax.GradientTransformation | Callable[[Any], Any]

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
    remake: Callable[[Optimizer], "TrainStep"] | None = None
    """Makes the same step with another optimiser; see `with_optimizer`."""
    recorded: tuple[str, ...] = ()
    """The diagnostics, beyond the scalars, that a compiled loop keeps of every step."""

    def __call__(self, state: TrainState, batch: PyTree) -> tuple[TrainState, Diagnostics]:
        return self.update(state, batch)

    def init(
        self, key: Key[Array, ""] | np.random.Generator, params: PyTree, **hyper: Any
    ) -> TrainState:
        """The state before the first step. `key` seeds the noise that the loss draws."""
        return self.adopt(self.start(key, params, **hyper))

    def start(
        self, key: Key[Array, ""] | np.random.Generator, params: PyTree, **hyper: Any
    ) -> TrainState:
        """The same but for the optimiser's state, which `train` adds to all of a sweep at once."""
        if isinstance(key, np.random.Generator):
            key_data: Any = key.integers(2**32, size=2, dtype=np.uint32)
        else:
            key_data = jax.random.key_data(key)[:2]
        return TrainState(params, None, hyper, key_data, np.zeros((), np.uint32))  # type: ignore[arg-type]

    def adopt(self, state: TrainState, effort: Effort = Effort.FULL) -> TrainState:
        """Another step's first state, with this step's optimiser."""
        return _first_state(self, state._replace(opt_state=None), effort=effort)

    def wrapped(self, update: Any, wrapper: Callable[["TrainStep"], "TrainStep"]) -> "TrainStep":
        """This step with the `update` that `wrapper` made of it."""
        return dataclasses.replace(
            self, update=update, remake=lambda optimizer: wrapper(with_optimizer(self, optimizer))
        )


def make_train_step(loss: BatchLoss, optimizer: Optimizer, part: str | None = None) -> TrainStep:
    """One gradient step on `loss(params, key, batch, hyper) -> (scalar, diagnostics)`.

    `optimizer` is any Optax optimiser; a factory such as `optax.adam`, which is called with
    `hyper["learning_rate"]`; or a schedule, which Adam follows. With `part`, only `params[part]`
    is trained. Each `Network` in it also has its statistics updated. The step's diagnostics are
    the loss's, with its value under "loss" unless the loss reports its own.
    """

    def built(hyper: Hyper) -> optax.GradientTransformationExtraArgs:
        made = optimizer(hyper["learning_rate"]) if callable(optimizer) else optimizer
        scheduled = not isinstance(made, optax.GradientTransformation)
        return optax.with_extra_args_support(optax.adam(optimizer) if scheduled else made)

    def trained(params: PyTree) -> PyTree:
        return params if part is None else params[part]

    def merged(params: PyTree, new: PyTree) -> PyTree:
        return new if part is None else {**params, part: new}

    def update(state: TrainState, batch: PyTree) -> tuple[TrainState, Diagnostics]:
        key = noise.fold(jax.random.wrap_key_data(state.key_data, impl="threefry2x32"), state.step)

        def objective(free: PyTree) -> tuple[Scalar, Diagnostics]:
            return loss(in_training(merged(state.params, free), key), key, batch, state.hyper)

        free = trained(state.params)
        differentiate = jax.value_and_grad(objective, has_aux=True, allow_int=True)
        (value, diagnostics), gradients = differentiate(free)
        weights, slopes = learnable(free), learnable(gradients)

        def value_at(weights: PyTree) -> Scalar:  # For a line search.
            return objective(after_step(free, gradients, weights))[0]

        updates, opt_state = built(state.hyper).update(
            slopes, state.opt_state, weights, value=value, grad=slopes, value_fn=value_at
        )
        free = after_step(free, gradients, optax.apply_updates(weights, updates))
        params = merged(state.params, free)
        state = state._replace(params=params, opt_state=opt_state, step=state.step + 1)
        return state, {"loss": value, **diagnostics}

    def init_optimizer(params: PyTree, hyper: Hyper) -> PyTree:
        return built(hyper).init(learnable(trained(params)))

    remake = functools.partial(make_train_step, loss, part=part)
    return TrainStep(update, init_optimizer, remake=remake)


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

    def remake(optimizer: Optimizer) -> TrainStep:
        return in_turn(with_optimizer(main, optimizer), **others)

    return TrainStep(update, init_optimizer, remake=remake)


@functools.lru_cache(maxsize=64)
def with_optimizer(step: TrainStep, optimizer: Optimizer) -> TrainStep:
    """`step` with another optimiser. Of several steps `in_turn`, only the main one changes."""
    if step.remake is None:
        raise ValueError("only a step from make_train_step can take another optimizer")
    return step.remake(optimizer)


@functools.lru_cache(maxsize=64)
def in_bfloat16(step: TrainStep) -> TrainStep:
    """`step` with its matrix products, forward and backward, taken in bfloat16.

    They accumulate in float32, and parameters, losses and the optimiser stay float32.
    """

    def update(state: TrainState, batch: PyTree) -> tuple[TrainState, Diagnostics]:
        with jax.default_matmul_precision("BF16_BF16_F32"):
            return step(state, batch)

    return step.wrapped(update, in_bfloat16)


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
    over_rows = jax.vmap(example_loss, (None, 0, 0, None))
    return aggregated_rows(over_rows, aggregate, collaborative, gradient_norms)


def aggregated_rows(
    over_rows: ExampleLoss,
    aggregate: Callable[..., Scalar],
    collaborative: bool = False,
    gradient_norms: bool = False,
) -> BatchLoss:
    """The same from `over_rows(params, keys, batch, hyper)`, which gives every row's loss at once.

    A `Network` needs this form, so that its dropout and statistics see the whole batch.
    """

    def row_losses(params: PyTree, keys: Array, batch: PyTree, hyper: Hyper) -> tuple[Array, Any]:
        if collaborative:
            by_member = jax.vmap(over_rows, (0, None, None, None))(params, keys, batch, hyper)
            result = jax.tree.map(lambda values: values.mean(0), by_member)
        else:
            result = over_rows(params, keys, batch, hyper)
        return result if isinstance(result, tuple) else (result, {})

    def gradient_norm(params: PyTree, key: Array, row: PyTree, hyper: Hyper) -> Scalar:
        keys, alone = jax.tree.map(lambda leaf: leaf[None], (key, row))
        slopes = jax.grad(lambda p: row_losses(p, keys, alone, hyper)[0][0], allow_int=True)
        # One row has no batch statistics, so a network uses its running ones.
        return optax.tree.norm(learnable(slopes(in_scoring(params))))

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
def _first_state(step: TrainStep, state: TrainState) -> TrainState:
    hyper = jax.tree.map(lambda value: jnp.asarray(value, jnp.float32), state.hyper)
    return state._replace(opt_state=step.init_optimizer(state.params, hyper), hyper=hyper)

"""Modules that behave differently in training, as those with dropout or batch statistics do.

A loss calls `Network.apply` as it would call any pure function. A training step switches such
networks on by giving their variables a key. Their new statistics come back to it in place of a
gradient, as those of Flax's fp8 layers do, so no loss has to pass them along.
"""

import dataclasses
import inspect
import itertools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.errors import InvalidRngError, ModifyScopeVariableError
from jaxtyping import Array, Key, PyTree

from mvad_jax.networks import noise
from mvad_jax.storable import storable

# The usual names of the argument that tells a module to train, with the value that does so.
_SWITCHES = {
    "train": True,
    "training": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}
_FIRST_STREAM = 2**31  # Beyond the keys that a loss draws for its rows.


@storable
class Variables(NamedTuple):
    """A `Network`'s weights, and its other collections, which no optimiser touches."""

    params: PyTree
    state: dict[str, PyTree]
    calls: Array
    """Zero. Its gradient counts the calls over which the changes to `state` are averaged."""
    key: Key[Array, ""] | None = None
    """Set only inside a training step."""


@dataclasses.dataclass(frozen=True)
class Network:
    """Any Linen module, which trains inside a training step and is deterministic elsewhere."""

    module: nn.Module

    def init(self, key: Key[Array, ""], *inputs: PyTree) -> Variables:
        """Variables from the module's own initialisers, in at least float32."""
        made = self.module.init(_streams(key), *inputs, method=call)
        made = jax.tree.map(_widened, nn.meta.unbox(dict(made)))
        params = made.pop("params", {})
        state = {name: part for name, part in made.items() if not _is_sown(part)}
        variables = Variables(params, state, jnp.zeros((), jnp.float32))
        try:
            jax.eval_shape(self.apply, variables, *inputs)
        except (InvalidRngError, ModifyScopeVariableError) as error:
            raise ValueError(
                "the network draws noise or updates statistics even when it scores. Give its "
                "methods an argument `train`, and pass it on to Dropout and BatchNorm"
            ) from error
        return variables

    def apply(self, variables: Variables, *inputs: PyTree, method: str = "__call__") -> Any:
        """The result of one of the module's methods."""
        state = jax.lax.stop_gradient(variables.state)
        collections, key = {"params": variables.params, **state}, variables.key
        if key is None:
            return self.module.apply(collections, *inputs, name=method, method=call)
        output, new = self.module.apply(
            collections, *inputs, name=method, method=call, rngs=_streams(key), mutable=list(state)
        )
        if not state:
            return output
        # It depends on the output, so that under `vmap` every change is counted equally often.
        one = jnp.float32(1) + 0 * jax.lax.stop_gradient(jax.tree.leaves(output)[0]).ravel()[0]
        changes = jax.tree.map(lambda old, now: _change(old, now, one), state, dict(new))
        return _reporting(output, (variables.state, variables.calls), (changes, one))


def call(module: nn.Module, *inputs: PyTree, name: str = "__call__") -> Any:
    """Call a method of a bound module, and tell it whether it is training if it asks."""
    method, training = getattr(module, name), module.has_rng("dropout")
    asked = list(inspect.signature(method).parameters)[len(inputs) :]
    return method(*inputs, **{s: _SWITCHES[s] == training for s in asked if s in _SWITCHES})


def in_training(params: PyTree, key: Key[Array, ""]) -> PyTree:
    """`params` with a key for each network in it, and for each of its stacked members."""
    streams = itertools.count(_FIRST_STREAM)

    def keyed(node: Any) -> Any:
        if not isinstance(node, Variables):
            return node
        keys = noise.split(noise.fold(key, jnp.uint32(next(streams))), node.calls.size)
        return node._replace(key=keys.reshape(node.calls.shape))

    return _map_networks(keyed, params)


def in_scoring(params: PyTree) -> PyTree:
    """`params` without those keys."""
    return _map_networks(lambda n: n._replace(key=None) if isinstance(n, Variables) else n, params)


def learnable(params: PyTree) -> PyTree:
    """The part of `params`, or of its gradient, that an optimiser sees."""
    return _map_networks(lambda node: node.params if isinstance(node, Variables) else node, params)


def after_step(params: PyTree, gradients: PyTree, learnt: PyTree) -> PyTree:
    """`params` with its new `learnable` part, and the statistics that its networks reported."""

    def renewed(old: Any, reported: Any, new: Any) -> Any:
        if not isinstance(old, Variables):
            return new

        def moved(leaf: Array, change: Array) -> Array:
            calls = jnp.expand_dims(reported.calls, range(old.calls.ndim, leaf.ndim))
            return leaf + change / jnp.maximum(calls, 1) if _is_float(leaf) else leaf

        return old._replace(params=new, state=jax.tree.map(moved, old.state, reported.state))

    return _map_networks(renewed, params, gradients, learnt)


def _map_networks(function: Any, *trees: PyTree) -> PyTree:
    return jax.tree.map(function, *trees, is_leaf=lambda node: isinstance(node, Variables))


def _streams(key: Key[Array, ""]) -> dict[str, Array]:
    """Flax draws from "params" for any stream that is not named."""
    return {"params": noise.fold(key, 0), "dropout": noise.fold(key, 1)}


def _is_float(leaf: Any) -> bool:
    return jnp.issubdtype(leaf.dtype, jnp.inexact)


def _widened(leaf: Any) -> Array:
    leaf = jnp.asarray(leaf)
    return leaf.astype(jnp.promote_types(leaf.dtype, jnp.float32)) if _is_float(leaf) else leaf


def _is_sown(collection: PyTree) -> bool:
    """Whether it is a log, which `Module.sow` makes longer with every call."""
    nodes = jax.tree.leaves(collection, is_leaf=lambda node: isinstance(node, tuple))
    return any(isinstance(node, tuple) for node in nodes)


def _change(old: Array, new: Array, one: Array) -> Array | None:
    if _is_float(old):
        return ((new - old) * one).astype(old.dtype)
    if new is not old:
        raise ValueError(f"a variable that a network updates must hold floats, not {old.dtype}")
    return None


@jax.custom_vjp
def _reporting(output: PyTree, receiver: PyTree, report: PyTree) -> PyTree:
    """`output`. The gradient by `receiver` is `report`."""
    return output


_reporting.defvjp(
    lambda output, receiver, report: (output, report),
    lambda report, cotangent: (cotangent, report, None),
)

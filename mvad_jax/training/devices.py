"""Splitting a run over devices, by the rows of each batch, by ensemble members, or by both.

The step stays one program on whole arrays, which XLA partitions. So an aggregate such as DERM's
mean of logs is always over the global batch.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from mvad_jax.compiling import bounded_jit
from mvad_jax.training.steps import MEMBERS, ROWS, TrainState

_RESIDENT_SHARE = 0.25
_UNREPORTED_MEMORY = 2**33


def make_mesh(
    rows: int | None = None, members: int = 1, devices: Sequence[Any] | None = None
) -> Mesh:
    """A mesh that splits each batch `rows` ways and the members `members` ways.

    `devices` defaults to those of all processes. Unset, `rows` takes all that `members` leaves.

    >>> dict(make_mesh(rows=1).shape)
    {'rows': 1, 'members': 1}
    """
    devices = jax.devices() if devices is None else devices
    rows = max(len(devices) // members, 1) if rows is None else rows
    if not 0 < rows * members <= len(devices):
        raise ValueError(
            f"a mesh of {rows} by {members} needs {rows * members} devices; "
            f"there {'is' if len(devices) == 1 else 'are'} {len(devices)}"
        )
    return Mesh(np.array(devices[: rows * members]).reshape(rows, members), (ROWS, MEMBERS))


def on_accelerator() -> bool:
    """Whether JAX's default device has a memory of its own, which costs time to reach."""
    return jax.default_backend() != "cpu"


def has_room(size: float) -> bool:
    """Whether so many bytes may stay on the default device for the length of a fit."""
    memory = jax.local_devices()[0].memory_stats() or {}
    return size < _RESIDENT_SHARE * memory.get("bytes_limit", _UNREPORTED_MEMORY)


def resident(tree: PyTree) -> PyTree:
    """The arrays on an accelerator that has room for them, and otherwise as they are."""
    size = sum(leaf.nbytes for leaf in jax.tree.leaves(tree))
    return jax.device_put(tree) if on_accelerator() and has_room(size) else tree


def checked_mesh(mesh: Mesh) -> Mesh:
    """Any mesh with the axes "rows", "members" or both, as `make_mesh` would have made it."""
    if strange := [name for name in mesh.axis_names if name not in (ROWS, MEMBERS)]:
        raise ValueError(f"a mesh's axes must be named {ROWS!r} or {MEMBERS!r}, not {strange[0]!r}")
    devices = mesh.devices if mesh.axis_names[0] == ROWS else mesh.devices.T
    return make_mesh(mesh.shape.get(ROWS, 1), mesh.shape.get(MEMBERS, 1), list(devices.flat))


def state_shardings(mesh: Mesh, state: TrainState) -> TrainState:
    """Parameters and optimiser state are split along their first axis, which counts members."""
    ways = mesh.shape[MEMBERS]
    counts = {np.shape(leaf)[:1] for leaf in jax.tree.leaves(state.params)}
    if ways > 1 and (len(counts) > 1 or counts == {()}):
        raise ValueError("this model has no members to split; give the mesh only a 'rows' axis")
    if ways > 1 and (members := counts.pop()[0]) % ways:
        raise ValueError(f"{members} members cannot be split evenly over {ways} devices")

    def by_member(leaf: Any) -> NamedSharding:
        # Some optimisers keep arrays that are not by member, such as a memory of past steps.
        divides = np.ndim(leaf) > 0 and np.shape(leaf)[0] % ways == 0
        return NamedSharding(mesh, PartitionSpec(MEMBERS)) if divides else replicated(mesh)

    params, opt_state = jax.tree.map(by_member, (state.params, state.opt_state))
    everywhere = jax.tree.map(lambda _: replicated(mesh), state)
    return everywhere._replace(params=params, opt_state=opt_state)


def shard_batches(mesh: Mesh, axes: tuple[str, ...], stacked: PyTree, whole: bool) -> PyTree:
    """Place stacked batches. This process holds its own share of each, or the `whole` of it."""
    sharding = NamedSharding(mesh, PartitionSpec(None, *axes))
    ways = (mesh if whole else mesh.local_mesh).shape[ROWS]

    def place(leaf: Any) -> jax.Array:
        if (rows := leaf.shape[1 + axes.index(ROWS)]) % ways:
            raise ValueError(
                f"a batch of {rows} rows cannot be split evenly over {ways} devices; "
                "change batch_size"
            )
        return jax.make_array_from_process_local_data(sharding, leaf, leaf.shape if whole else None)

    return jax.tree.map(place, stacked)


def replicated(mesh: Mesh) -> NamedSharding:
    """A whole copy on every device."""
    return NamedSharding(mesh, PartitionSpec())


def to_host(tree: PyTree) -> PyTree:
    """Whole NumPy arrays. If they span processes, every process must call this."""
    leaves = [leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array)]
    if spread := [leaf for leaf in leaves if not leaf.is_fully_addressable]:
        tree = _gathered(spread[0].sharding.mesh, tree)  # type: ignore[attr-defined]
    return jax.device_get(tree)


@functools.partial(bounded_jit, static_argnums=0)
def _gathered(mesh: Mesh, tree: PyTree) -> PyTree:
    return jax.lax.with_sharding_constraint(tree, replicated(mesh))

"""Row-wise code on any number of rows, a block at a time."""

import functools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from mvad_jax.compiling import Effort, bounded_jit
from mvad_jax.cores import in_threads, stretches, usable_cores

_SMALL_ROWS = 128
# A CPU wants a block that fits its cache, and an accelerator one that is worth a call.
_CPU_ROWS, _CPU_CELLS = 1024, 2**19
_ACCELERATOR_ROWS, _ACCELERATOR_CELLS = 16_384, 2**22
_MOST_THREADS = 8
_BRIEF_ROWS, _BRIEF_CELLS = 4096, 2**19


@functools.partial(bounded_jit, static_argnums=(0, 1))
def compiled(function: Callable[..., PyTree], method: Any, *arrays: PyTree) -> PyTree:
    """`function(method, *arrays)`, compiled once for each function, method and shape."""
    return function(method, *arrays)


def map_blocks(
    function: Callable[..., PyTree],
    method: Any,
    params: PyTree,
    *rows: PyTree,
    devices: Sequence[Any] = (),
    effort: Effort = Effort.FULL,
) -> PyTree:
    """A row-wise `function(method, params, *rows)` on any number of rows.

    It compiles for a few sizes of block, and gives NumPy. Any `devices` take blocks in turn.
    """
    job = functools.partial(compiled, function, method, params)
    leaves, structure = jax.tree_util.tree_flatten(rows)
    count = len(leaves[0])
    if count == 1 and not devices:  # Serving one row has a program of its own, and no padding.
        return jax.tree_util.tree_map(np.asarray, job(*rows))
    on_cpu = (devices[0].platform if devices else jax.default_backend()) == "cpu"
    size = _block_rows(count, _width(leaves), on_cpu)

    def start(first: int) -> PyTree:
        block = [_padded(leaf[first : first + size], size) for leaf in leaves]
        if devices:
            block = jax.device_put(block, devices[first // size % len(devices)])
        return job(*jax.tree.unflatten(structure, block), effort=effort)

    def finish(first: int) -> PyTree:
        return jax.tree.map(np.asarray, start(first))

    blocks = [start(0)]  # Before the others, so that it compiles once.
    if count > size:
        # A CPU runs calls from several threads side by side; a device copies one and runs another.
        threads = min(usable_cores(), _MOST_THREADS) if on_cpu else 2 * len(devices or [None])
        with ThreadPoolExecutor(threads) as pool:
            blocks += pool.map(finish, range(size, count, size))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *blocks)


def effort_for(rows: PyTree, count: int = 0) -> Effort:
    """For a job on these rows or, if that is more, on `count` rows like them."""
    leaves = jax.tree.leaves(rows)
    count, width = max(count, len(leaves[0])), _width(leaves)
    cells = max(count, _block_rows(count, width, on_cpu=True)) * width
    return Effort.LEAST if count <= _BRIEF_ROWS and cells <= _BRIEF_CELLS else Effort.FULL


def map_on_host(function: Callable[..., PyTree], *rows: PyTree) -> PyTree:
    """A row-wise `function(*rows)` in NumPy, on blocks that fit the cache and share the cores."""
    leaves = jax.tree.leaves(rows)
    blocks = stretches(len(leaves[0]), _width(leaves))
    return join_rows(in_threads(lambda own: function(*take_rows(rows, own)), blocks))


def map_traced_blocks(function: Callable[[PyTree], Array], rows: PyTree, block: int) -> Array:
    """Within traced code, a row-wise `function` in bounded memory.

    The last block overlaps the one before it, so that only one shape is compiled.
    """
    count = jax.tree.leaves(rows)[0].shape[0]
    mapped = jax.jit(function)  # noqa: TID251  Traced once.
    if jax.export.is_symbolic_dim(count) or count <= block:
        return mapped(rows)

    def fill(index: Array, results: Array) -> Array:
        start = jnp.minimum(index * block, count - block)
        some = jax.tree.map(lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, start, block), rows)
        return jax.lax.dynamic_update_slice_in_dim(results, mapped(some), start, 0)

    spec = mapped.eval_shape(take_rows(rows, slice(block)))
    results = jnp.zeros((count, *spec.shape[1:]), spec.dtype)
    return jax.lax.fori_loop(0, -(-count // block), fill, results)


def map_rows(function: Callable[[Array], Array], rows: Array, block: int = _CPU_ROWS) -> Array:
    """The same for a function of one row."""
    return map_traced_blocks(jax.vmap(function), rows, block)


def take_rows(tree: PyTree, rows: np.ndarray | slice | None) -> PyTree:
    """Some rows of every leaf, or all."""
    return tree if rows is None else jax.tree.map(lambda leaf: leaf[rows], tree)


def join_rows(trees: Sequence[PyTree]) -> PyTree:
    """The rows of equally shaped trees, in turn."""
    return trees[0] if len(trees) == 1 else jax.tree.map(lambda *x: np.concatenate(x), *trees)


def _width(leaves: Sequence[Any]) -> int:
    return sum(math.prod(leaf.shape[1:]) for leaf in leaves)


def _block_rows(count: int, width: int, on_cpu: bool) -> int:
    rows, cells = (_CPU_ROWS, _CPU_CELLS) if on_cpu else (_ACCELERATOR_ROWS, _ACCELERATOR_CELLS)
    return min(_SMALL_ROWS if count <= _SMALL_ROWS else rows, max(cells // max(width, 1), 8))


def _padded(rows: np.ndarray, size: int) -> np.ndarray:
    if len(rows) == size:
        return rows
    block = np.zeros((size, *rows.shape[1:]), rows.dtype)
    block[: len(rows)] = rows
    return block

"""Matrix factorisations that are safe under `vmap`, from any number of threads.

On a CPU, jaxlib hands the matrices of a batch to XLA's thread pool, and waits for them on a thread
of that same pool. As many such calls as there are cores leave no thread to do the work.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def _one_at_a_time(factorise: Callable[..., Any]) -> Callable[..., Any]:
    looped = jax.custom_batching.sequential_vmap(factorise)

    @jax.custom_jvp  # The loop cannot be differentiated in reverse.
    def safe(*matrices: jax.Array) -> Any:
        return jax.lax.platform_dependent(*matrices, cpu=looped, default=factorise)

    safe.defjvp(functools.partial(jax.jvp, factorise))
    return safe


cholesky = _one_at_a_time(lambda matrix: jnp.linalg.cholesky(matrix))
eigh = _one_at_a_time(lambda matrix: tuple(jnp.linalg.eigh(matrix)))
solve_lower = _one_at_a_time(
    lambda lower, right: jax.scipy.linalg.solve_triangular(lower, right, lower=True)
)

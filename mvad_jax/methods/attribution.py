"""Ways to share a row's score out among its cells."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mvad_jax.methods.template import Attribution, Cells

Score = Callable[[Cells], Float[Array, " n"]]

_SUSPECTS = 8


def slopes(score: Score, cells: Cells) -> Array:
    """How fast each row's score changes with each of its cells."""
    return jax.grad(lambda values: score(cells._replace(values=values)).sum())(cells.values)


def attribute_by_repair(score: Score, cells: Cells, predicted: Array) -> Attribution:
    """Blame each cell of a table by how far the score falls when it alone is repaired.

    A repair is the value `predicted` from the other cells or, as those may be odd too, the typical
    value, whichever helps more. The gradient picks a few suspects, and only those are tried.
    """
    slope = slopes(score, cells)
    repairs = jnp.stack([predicted, jnp.zeros_like(predicted)])
    estimate = jnp.maximum(slope[None] * (cells.values[None] - repairs), 0).sum(0)
    features = estimate.shape[1]
    suspects = jax.lax.top_k(estimate, min(_SUSPECTS, features))[1]
    chosen = suspects.T[..., None] == jnp.arange(features)[None, None]

    def repaired_scores(cell: Array) -> Array:
        trials = jnp.where(cell[None], repairs, cells.values[None])
        return jax.lax.map(lambda values: score(cells._replace(values=values)), trials)

    falls = jnp.maximum(score(cells)[None, None] - jax.lax.map(repaired_scores, chosen), 0)
    to_predicted, to_typical = (chosen[:, None] * falls[..., None]).sum(0)
    # A trace of the estimate ranks the cells whose repair does not help, or was not tried.
    blame = jnp.maximum(to_predicted, to_typical) + estimate / 100
    return Attribution(blame, jnp.where(to_typical > 2 * to_predicted, 0, predicted))

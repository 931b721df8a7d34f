"""Terms that tie the views of one example together.

`present` marks the views that the example has; the others have no effect, whatever they hold.
"""

import chex
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Scalar

from mvad_jax.losses.precision import narrowed, widened

Presence = Bool[Array, " views"]


def view_pairs(present: Presence) -> Bool[Array, "views views"]:
    """The ordered pairs of different views that are both present."""
    chex.assert_rank(present, 1)
    return present[:, None] & present[None, :] & ~jnp.eye(len(present), dtype=bool)


def mean_of_others(
    codes: Float[Array, "views c"], present: Presence | None = None
) -> Float[Array, "views c"]:
    """For each view, the mean code of the other views; zero where there is none.

    >>> mean_of_others(jnp.array([[1.0], [3.0], [7.0]])).ravel().tolist()
    [5.0, 4.0, 2.0]
    """
    chex.assert_rank(codes, 2)
    # Taking a view's own code from the sum of all would lose the others beside a large one.
    others = (_presence(codes, present)[None] & ~jnp.eye(len(codes), dtype=bool))[:, :, None]
    sums = jnp.where(others, widened(codes)[None], 0.0).sum(1)
    return narrowed(sums / jnp.maximum(others.sum(1), 1), like=codes)


def code_distances(codes: Float[Array, "views c"]) -> Float[Array, "views views"]:
    """The squared distance between each two views' codes."""
    chex.assert_rank(codes, 2)
    return jnp.sum(jnp.square(widened(codes)[:, None] - widened(codes)[None, :]), axis=-1)


def alignment(codes: Float[Array, "views c"], present: Presence | None = None) -> Scalar:
    """The squared distance between the views' codes, summed over unordered pairs.

    >>> float(alignment(jnp.array([[0.0, 0.0], [3.0, 4.0]])))
    25.0
    """
    present = _presence(codes, present)
    codes = jnp.where(present[:, None], codes, 0.0)
    return jnp.sum(jnp.where(view_pairs(present), code_distances(codes), 0.0)) / 2


def cross_reconstruction(
    losses: Float[Array, "views views"], present: Presence | None = None
) -> Scalar:
    """The sum of `losses[v, u]`, the loss of view `v` decoded from view `u`, over `u != v`.

    >>> float(cross_reconstruction(jnp.array([[9.0, 1.0], [2.0, 9.0]])))
    3.0
    """
    chex.assert_shape(losses, (len(losses), len(losses)))
    return jnp.sum(jnp.where(view_pairs(_presence(losses, present)), widened(losses), 0.0))


def _presence(by_view: Array, present: Presence | None) -> Presence:
    present = jnp.ones(len(by_view), bool) if present is None else jnp.asarray(present, bool)
    chex.assert_shape(present, (len(by_view),))
    return present

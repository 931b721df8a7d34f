"""One-class classifiers fitted on disjoint parts of the rows, under one `vmap`."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Key, PyTree

from mvad_jax.methods.one_class.interface import OneClass, Rows, Weights
from mvad_jax.networks import noise
from mvad_jax.numerics.blocks import map_rows


def deal(key: Key[Array, ""], rows: int, members: int) -> Int[Array, "members part"]:
    """Row indices in disjoint parts. Indices from `rows` upwards only fill the last places.

    Each run of `members` rows is dealt from a random member onwards, so every part spans the
    whole table, sorted or not, and nothing has to be shuffled.
    """
    runs = -(-rows // members)
    starts = (noise.uniform(key, (1, runs)) * members).astype(int)
    return jnp.arange(runs)[None] * members + (starts + jnp.arange(members)[:, None]) % members


def fit_members(
    classifier: OneClass,
    members: int,
    key: Key[Array, ""],
    rows: Rows,
    weights: Weights,
    shared: Rows | None = None,
) -> tuple[PyTree, Float[Array, " members"]]:
    """Stacked classifiers, each fit on one part and all `shared` rows, and their row counts."""

    def fit(key: Key[Array, ""], part: Int[Array, " part"]) -> tuple[PyTree, Array]:
        own = jnp.take(rows, part, 0, mode="clip")
        own_weights = jnp.take(weights, part, fill_value=0)
        if shared is not None:
            own = jnp.concatenate([shared, own])
            own_weights = jnp.concatenate([jnp.ones(len(shared), weights.dtype), own_weights])
        return classifier.fit(key, own, own_weights), own_weights.sum()

    parts = deal(noise.fold(key, members), len(rows), members)
    return jax.vmap(fit)(noise.split(key, members), parts)


def score_members(classifier: OneClass, params: PyTree, rows: Rows) -> Float[Array, "members n"]:
    """Each stacked classifier's score of every row."""
    return map_rows(lambda row: jax.vmap(classifier.score, (0, None))(params, row), rows).T

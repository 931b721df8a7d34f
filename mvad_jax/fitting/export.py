"""A fitted scorer as a portable program."""

from collections.abc import Sequence

import jax

from mvad_jax.data.encoders.encoder import Features
from mvad_jax.fitting.scorer import Context, Scorer

PLATFORMS = ("cpu", "cuda", "tpu")


def exported(
    scorer: Scorer, features: Features, context: Context, platforms: Sequence[str]
) -> jax.export.Exported:
    """The scorer for any number of rows like these. No platform's device need be present."""
    (rows,) = jax.export.symbolic_shape("rows")
    features, context = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct((rows, *leaf.shape[1:]), leaf.dtype), (features, context)
    )

    @jax.jit
    def score(features: Features, **context: jax.Array) -> jax.Array:
        return scorer(features, **context)

    platforms = [platforms] if isinstance(platforms, str) else platforms
    return jax.export.export(score, platforms=platforms)(features, **context)

"""The `aggregation` and `t` settings of the methods that train on aggregated row losses."""

from collections.abc import Callable

from jaxtyping import Scalar

from mvad_jax import losses

Aggregation = str | Callable[..., Scalar]

# DERM trains on its logarithm: Adam takes the same direction, and nothing can overflow.
AGGREGATES: dict[str, Callable[..., Scalar]] = {
    "derm": losses.log_derm,
    "term": losses.term,
    "erm": losses.erm,
}


def resolve_aggregation(
    aggregation: Aggregation, t: float | None
) -> tuple[Callable[..., Scalar], float]:
    """The function to train on, and its `t`. Unset, `t` discounts outliers."""
    aggregate = AGGREGATES[aggregation] if isinstance(aggregation, str) else aggregation
    if t is None:
        t = -1.0 if aggregate is losses.term else 1.0
    if t <= 0 and aggregate in (losses.derm, losses.log_derm):
        raise ValueError(f"t, under DERM, must be a number above 0, not {t!r}")
    return aggregate, float(t)

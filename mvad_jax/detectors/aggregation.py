"""The `aggregation` and `t` settings of the detectors that train on aggregated row losses."""

from collections.abc import Callable

from jaxtyping import Scalar

from mvad_jax import losses
from mvad_jax.detectors.settings import FUNCTION, POSITIVE, one_of

# DERM trains on its logarithm: Adam takes the same direction, and nothing can overflow.
_NAMED: dict[str, Callable[..., Scalar]] = {
    "derm": losses.log_derm,
    "term": losses.term,
    "erm": losses.erm,
}

AGGREGATION = one_of(*_NAMED) | FUNCTION


def resolve_aggregation(
    aggregation: str | Callable[..., Scalar], t: float | None
) -> tuple[Callable[..., Scalar], float]:
    """The function to train on, and its `t`. Unset, `t` discounts outliers."""
    aggregate = _NAMED[aggregation] if isinstance(aggregation, str) else aggregation
    if t is None:
        t = -1.0 if aggregate is losses.term else 1.0
    if aggregate in (losses.derm, losses.log_derm):
        POSITIVE.check("t, under DERM,", t)
    return aggregate, float(t)

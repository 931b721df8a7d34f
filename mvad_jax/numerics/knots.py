"""Tables of rising knots, one for each column, and each cell's place in them.

The searches work in NumPy if they are given NumPy.
"""

from typing import Any

from jaxtyping import Array, Float

KNOTS = 128  # A power of two, for the binary search.
SPARE = 1e30
"""Fills a table after its knots. The last is always a spare, so that there is always a next."""

_STRIDE = 8


def knot_below(knots: Float[Array, "d knots"], values: Float[Array, "n d"]) -> Any:
    """Places in the flattened tables."""
    xp = values.__array_namespace__()
    first = xp.arange(values.shape[1], dtype=xp.int32)[None] * KNOTS
    # Comparing with every eighth knot is cheaper than the four look-ups that it saves.
    passed = (knots[None, :, at] <= values for at in range(_STRIDE, KNOTS, _STRIDE))
    place, step = first + _STRIDE * sum(beyond.astype(xp.int32) for beyond in passed), _STRIDE
    while step := step // 2:
        place = xp.where(at_places(knots, place + step) <= values, place + step, place)
    return place


def at_places(table: Any, places: Any) -> Any:
    """The entries of the tables at these places."""
    return table.reshape(-1).take(places, mode="clip") if table.size else 0.0 * places

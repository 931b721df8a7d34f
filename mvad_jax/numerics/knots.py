"""Tables of rising knots, one for each column, and each cell's place in them.

The searches work in NumPy if they are given NumPy.
"""

import functools
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

KNOTS = 128  # A power of two, for the binary search.
SPARE = 1e30
"""Fills a table after its knots. The last is always a spare, so that there is always a next."""


def knot_below(knots: Float[Array, "d knots"], values: Float[Array, "n d"]) -> Any:
    """Places in the flattened tables."""
    xp = values.__array_namespace__()
    first = xp.arange(values.shape[1], dtype=xp.int32)[None] * KNOTS
    place, halvings = xp.broadcast_to(first, values.shape), KNOTS.bit_length() - 1

    def halve(turn: Any, place: Any) -> Any:
        further = place + (KNOTS // 2 >> turn)
        return xp.where(at_places(knots, further) <= values, further, place)

    if xp is np:
        return functools.reduce(lambda place, turn: halve(turn, place), range(halvings), place)
    # Unless it is a loop, XLA repeats the whole search within every look-up that follows.
    return jax.lax.fori_loop(0, halvings, halve, place)


def at_places(table: Any, places: Any) -> Any:
    """The entries of the tables at these places."""
    return table.reshape(-1).take(places, mode="clip") if table.size else 0.0 * places

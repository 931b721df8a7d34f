"""The rows and the keys that an input holds more than once, whatever training held."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mvad_jax.data.checks.repeats import NO_KEY, Copies
from mvad_jax.data.checks.survey import Survey
from mvad_jax.data.columns.roles import names_a_key
from mvad_jax.data.notices import listed

_MOST_SETS, _MOST_PLACES = 5, 4


class Duplicates(NamedTuple):
    """Of whole rows if `key` is None."""

    key: str | int | None
    surplus: int
    sets: list[tuple[int, str]]
    """The size of each of the largest sets of equals, and where its first rows are."""
    more_sets: int


def duplicates_in(survey: Survey, place: Callable[[int], str]) -> Iterator[Duplicates]:
    """Whole rows first, and then each key that repeats in rows that differ."""

    def described(key: str | int | None, prints: np.ndarray, copies: Copies) -> Duplicates:
        sets = []
        for own in copies.prints[:_MOST_SETS]:
            rows = np.flatnonzero(prints == own)
            places = listed(map(place, rows[:_MOST_PLACES].tolist()))
            sets.append((len(rows), places + ", …" * (len(rows) > _MOST_PLACES)))
        return Duplicates(key, copies.surplus, sets, len(copies.prints) - len(sets))

    if survey.copies.surplus:
        yield described(None, survey.prints, survey.copies)
    for (_, name), prints in survey.keys.items():
        copies = Copies.among(prints[prints != NO_KEY])
        if names_a_key(name) and copies.surplus > survey.copies.surplus:
            yield described(name, prints, copies)

"""Dates, serial numbers and calendar parts. Their later values are no news, but wild ones are."""

from collections.abc import Iterator

import numpy as np

from mvad_jax.data.checks.findings import Finding, exceeds, percent
from mvad_jax.data.columns.cycles import DAY
from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.notices import figure_text
from mvad_jax.data.table import Name

_FEWEST_ROWS = 20


def wild_shares(sample: TypedTable) -> dict[Name, float]:
    """The share of each fenced column that lies beyond its fence."""
    fences = sample.layout.fences.items()
    return {name: float(np.mean(fence.excess(sample.column(name)) > 0)) for name, fence in fences}


def ticking(sample: TypedTable, following: TypedTable | None) -> list[Name]:
    """The columns of times that seldom stay the same from one row to the next."""
    names = []
    for name in (own for own in sample.layout.fences if sample.layout.kind_of(own) == "date"):
        here = sample.column(name)
        after = following.column(name) if following else np.roll(here, 1)
        timed = np.mean(np.nan_to_num(here, posinf=0, neginf=0) % DAY > 0) > 0.5
        if timed and np.mean(here == after) < 0.2 and len(np.unique(here)) > 0.8 * len(here):
            names.append(name)
    return names


def findings(sample: TypedTable, wild: dict[Name, float], clocks: list[Name]) -> Iterator[Finding]:
    """Against the `wild_shares` and the `ticking` columns of the training rows."""
    for name, share in wild_shares(sample).items():
        values = sample.column(name)
        if exceeds(share, wild.get(name, 0), len(sample), len(wild)):
            beyond = sample.layout.fences[name].excess(values).argmax()
            words = f"is wild in {percent(share)} of the rows, as {_shown(sample, name, beyond)} is"
            yield Finding("shift", name, words, share)
        elif name in clocks and len(values) >= _FEWEST_ROWS and (values == values[0]).all():
            yield Finding("stuck", name, f"is stuck at {_shown(sample, name, 0)}", 1.0)


def _shown(sample: TypedTable, name: Name, row: int | np.integer) -> str:
    (cell,) = sample[np.array([row])].shown(name)
    return cell if isinstance(cell, str) else figure_text(cell)

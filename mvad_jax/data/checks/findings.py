"""What a check can find, and how sure it must be."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mvad_jax.data.notices import column_title, listed

_CHANCE = 1e-3
_MOST_APART = 3
_TOGETHER = {
    "gaps": "have far more gaps than in training",
    "stuck": "are stuck at one value",
    "unit": "seem to be in another unit",
    "shift": "have shifted",
    "fractions": "hold fractions in place of whole numbers",
    "new categories": "hold new categories",
}


class Finding(NamedTuple):
    """One way in which a batch differs from the training rows."""

    kind: str
    column: Any
    """None if it is about whole rows."""
    words: str
    """What is said of the column, or a whole sentence."""
    share: float
    """Of the batch's rows, those that it concerns."""
    view: Any = None
    flags: int = 0
    """About how many flags it explains, if that is most of them."""
    factor: float | None = None
    """By which the column seems to have been multiplied."""
    partners: tuple[tuple[Any, Any], ...] = ()
    """The views and columns that take blame for it, because they no longer agree with it."""

    @property
    def blamed(self) -> set[tuple[Any, Any]]:
        return {(self.view, self.column), *self.partners}

    @property
    def subject(self) -> str:
        title = column_title(self.column)
        return title if self.view is None else f"{title} in view {self.view}"

    def __str__(self) -> str:
        return self.words if self.column is None else f"{self.subject} {self.words}"


def sentences(findings: Sequence[Finding], flagged: int) -> Iterator[str]:
    """The findings in words. Many columns with one kind of change share a sentence."""
    for kind, same in itertools.groupby(findings, lambda finding: finding.kind):
        group = list(same)
        if len(group) > _MOST_APART and kind in _TOGETHER:
            names = listed(finding.subject for finding in group)
            words = f"{len(group):,} columns {_TOGETHER[kind]}: {names}"
            group = [Finding(kind, None, words, 1, flags=max(own.flags for own in group))]
        yield from (sentence(finding, flagged) for finding in group)


def sentence(finding: Finding, flagged: int) -> str:
    """One finding, with what it means for the flags."""
    if not finding.flags:
        return f"{finding}."
    share = finding.flags / flagged
    part = "all or nearly all" if share > 0.97 else f"about {percent(share)}"
    return f"{finding}. This explains {part} of the {flagged:,} flags."


def percent(share: float) -> str:
    """A share that is never rounded to all or none.

    >>> percent(0.256), percent(0.9991), percent(0.00042), percent(1)
    ('26%', '99.9%', '0.042%', '100%')
    """
    if 0.99 < share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{share:.0%}" if share >= 0.1 or not share else f"{100 * share:.2g}%"


def surprise_needed(tests: int) -> float:
    """In nats, so that chance alone seldom passes any of so many tests."""
    return float(np.log(max(tests, 1) / _CHANCE))


def exceeds(
    share: Any, usual: Any, rows: Any, tests: int = 1, odds: Any = 2, floor: Any = 0.02
) -> Any:
    """Whether a share of so many independent rows is beyond chance, and large enough to matter.

    Among a million rows any drift is beyond chance. So the test, which is Chernoff's bound, allows
    the `usual` share so many times its `odds`, and `floor` of the other rows.
    """
    usual = np.clip(usual, 0, 1)
    allowed = odds * usual / (1 + (odds - 1) * usual)
    allowed = np.clip(allowed + floor * (1 - allowed), 1e-15, 1 - 1e-9)
    seen = np.clip(share, 1e-15, 1 - 1e-12)
    nats = seen * np.log(seen / allowed) + (1 - seen) * np.log((1 - seen) / (1 - allowed))
    return (share > allowed + 1e-9) & (rows * nats > surprise_needed(tests))

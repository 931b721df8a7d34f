"""Causes, values and users' own text, as people read them."""

import math
import numbers
import re
import unicodedata
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from mvad_jax.data.encoders.regions import Region
from mvad_jax.data.notices import column_title, figure_text, just_apart

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_VALUE = 60
# Controls, halves of characters, and the marks that reverse the text after them.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Cause(NamedTuple):
    """One line of `explain`."""

    view: Any
    column: Any
    observed: Any
    expected: Any
    share: float
    typical: bool = False
    like_confirmed: bool = False

    @property
    def subject(self) -> str:
        return column_title(self.column)

    @property
    def values(self) -> tuple[str, str | None]:
        """What was seen, and what was expected if that is something else."""
        found, wanted = is_figure(self.observed), is_figure(self.expected)
        if found and wanted:
            seen, usual = just_apart(float(self.observed), float(self.expected))
            return seen, None if seen == usual else f"about {usual}"
        seen, usual = (str(value)[:_LONGEST_VALUE] for value in (self.observed, self.expected))
        if found:
            seen = figure_text(self.observed)
        elif not isinstance(self.observed, str):
            seen = "missing"
        if wanted:
            return seen, f"about {figure_text(self.expected)}"
        differs = isinstance(self.expected, str) and seen.lower() != usual.lower()
        return seen, usual if differs else None

    @property
    def verb(self) -> str:
        """What the second of the `values` is to this row."""
        return "is typical" if self.typical else "expected"

    def __str__(self) -> str:
        """
        >>> print(Cause(None, "wind_speed", 1048.36, 9.2071, 0.9))
        wind_speed is 1048; about 9.207 expected
        """
        if isinstance(self.column, Region):
            return f"{self.column} stands out"
        view, (seen, usual) = "" if self.view is None else f"in view {self.view}, ", self.values
        ending = ", which is unusual here" if usual is None else f"; {usual} {self.verb}"
        if self.like_confirmed:
            ending = ", like a confirmed anomaly"
        return f"{view}{self.subject} is {seen}{ending}"


def causes_in(explanation: "pd.DataFrame") -> Iterator[tuple[int, Cause]]:
    """Each line of `explain`, with its row."""
    for why in explanation.itertuples():
        found: dict[str, Any] = {"view": None} | why._asdict()
        yield why.row, Cause(**{name: found[name] for name in Cause._fields if name in found})


def legible(value: Any, width: int = 80) -> str:
    r"""One line no wider than `width` Latin letters, with invisible characters spelled out.

    >>> print(legible("a\tb"), legible("温度センサー", 7))
    a\tb 温度セ…
    """
    text = _UNSEEN.sub(lambda found: spelled_out(found[0]), str(value)[: 2 * width])
    if len(text) <= width and text.isascii():
        return text
    used = 0
    for at, character in enumerate(text):
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if used >= width and text[at + 1 :]:
            return text[:at] + "…"
    return text


def spelled_out(character: str) -> str:
    """A character as Python would escape it."""
    return character.encode("unicode_escape").decode()


def is_figure(value: Any) -> bool:
    """Whether a cell of `explain` is a number."""
    return isinstance(value, numbers.Real) and not math.isnan(value)

"""Text whose columns are set apart by spaces."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_WORD = re.compile(r'"(?:[^"\\]|\\.|"")*"(?!\S)|\S+')
_CELL = re.compile(rf"(?:^| )({_WORD.pattern}|)")
_QUOTED = re.compile(r'"[^"]*"(?: "[^"]*")+')
_RULE = re.compile(r"[-=+\s]*(?:---|===)[-=+\s]*")
_NUMBER = re.compile(r"\W{0,2}\d[\d.,]*(?:[eE][-+]?\d+)?%?")
_MOST_TITLE_LINES = 10


class Alignment(NamedTuple):
    """How to put tabs between the cells of a line."""

    line: int
    """The table's first."""
    fields: int
    spans: list[tuple[int, int]] | None = None
    """Where each column lies in a line, if they line up."""
    phrases: bool = False
    """Whether cells hold spaces, so that only their places tell them apart."""

    def tabbed(self, line: str, number: int) -> str:
        """The line with this number, which keeps its line end."""
        text = line.rstrip("\r\n")
        if number < self.line or _RULE.fullmatch(text):
            return line[len(text) :]
        text = _uncommented(text) if number == self.line else text
        cells = _WORD.findall(text) if '"' in text else text.split()
        if self.spans and (self.phrases or len(cells) != self.fields):
            cells = _by_place(text, self.spans)
        elif len(cells) < self.fields and number > self.line:  # Two spaces may hold an empty cell.
            single = _CELL.findall(text)
            cells = single if len(single) == self.fields else cells
        return "\t".join(cells).replace('\\"', '""') + line[len(line.rstrip("\r\n")) :]


def find_alignment(lines: Sequence[str], header_line: int | None, sure: bool) -> Alignment | None:
    """The reading of these first lines that gives the most columns, if it is a table at all.

    Unless the user is `sure`, quoted names or a column of numbers must tell it from phrases.
    """
    numbered = [
        (number, line.rstrip())
        for number, line in enumerate(lines, 1)
        if line.strip() and number >= (header_line or 0) and not _RULE.fullmatch(line)
    ]
    found = []
    for at in range(min(_MOST_TITLE_LINES if header_line is None else 1, len(numbered) - 1)):
        (number, names), rows = numbered[at], [line for _, line in numbered[at + 1 :]]
        if at and any(map(_NUMBER.fullmatch, names.split())):
            continue
        if (own := _alignment(number, _uncommented(names), rows)) and (
            sure or _QUOTED.fullmatch(names) or _is_table(own, rows)
        ):
            found.append(own)
    return max(found, key=lambda own: own.fields, default=None)


def _is_table(alignment: Alignment, rows: list[str]) -> bool:
    cells = [alignment.tabbed(row, alignment.line + 1).split("\t") for row in rows]
    columns = list(itertools.zip_longest(*cells, fillvalue=""))
    with_a_unit = (
        len(columns) == 2 and not alignment.spans and len(set(columns[1])) == 1 < len(rows)
    )
    numbers = (sum(bool(_NUMBER.fullmatch(cell)) for cell in own) for own in columns)
    return not with_a_unit and max(numbers) > len(rows) / 2


def _alignment(line: int, names: str, rows: list[str]) -> Alignment | None:
    lengths = [len(_WORD.findall(row)) for row in rows]
    named, longest = len(_WORD.findall(names)), max(lengths)
    if named > 1 and all(len(_CELL.findall(row)) == named for row in (names, *rows)):
        return Alignment(line, named)
    spans = _spans(names, rows) if any(re.search(r"\s\s", row) for row in (names, *rows)) else []
    # R and pandas put no name above the rows' labels.
    labelled = longest == named + 1 and (named > 1 or names.startswith(('"', " ")))
    if len(spans) > 1 and (len(spans) >= longest or not (named == longest == min(lengths))):
        return Alignment(line, len(spans), spans, max(named, longest) > len(spans))
    if (labelled or longest == named > 1) and lengths.count(longest) > len(rows) / 2:
        return Alignment(line, longest)
    return None


def _spans(names: str, rows: list[str]) -> list[tuple[int, int]]:
    """The stretches between places that every line leaves blank, each with a name and cells."""
    lines = np.array([names, *rows])
    inked = np.char.strip(lines.view("U1").reshape(len(lines), -1)) != ""
    edges = np.flatnonzero(np.diff(inked.any(0), prepend=False, append=False))
    spans = [(start, end) for start, end in edges.reshape(-1, 2).tolist()]
    for at in reversed(range(len(spans))):
        start, end = spans[at]
        named, filled = inked[0, start:end].any(), inked[1:, start:end].any()
        before = start - spans[at - 1][1] if at else np.inf
        after = spans[at + 1][0] - end if at + 1 < len(spans) else np.inf
        if not at and all(row[start:end].strip().isdigit() for row in rows):
            break  # The rows' numbers need no name.
        if not (named and filled) and min(before, after) == 1:  # A word of a longer cell or name.
            first = at - 1 if before == 1 else at
            spans[first : first + 2] = [(spans[first][0], spans[first + 1][1])]
        elif at and not named:
            return []
    return spans


def _by_place(text: str, spans: list[tuple[int, int]]) -> list[str]:
    cells: list[list[str]] = [[] for _ in spans]
    for word in _WORD.finditer(text):
        overlaps = [min(end, word.end()) - max(start, word.start()) for start, end in spans]
        cells[overlaps.index(max(overlaps))].append(word[0])
    return [" ".join(words) for words in cells]


def _uncommented(names: str) -> str:
    """NumPy and many instruments start the line of names with "#"."""
    return " " + names[1:] if names.startswith("# ") else names

"""Telling users what was done with their data."""

import contextlib
import inspect
import math
import numbers
import threading
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

_PACKAGE = str(Path(__file__).parents[1])
_KEYWORDS = {
    "--skip-line": "skip_lines=[{}]",
    "--keep-line": "keep_lines=[{}]",
    "--header-line": "header_line={}",
    "--encoding": "encoding",
    "--sheet": "sheet",
    "--decimal-comma": "decimal_comma=True",
    "--decimal-point": "decimal_comma=False",
    "--day-first": "day_first=True",
    "--month-first": "day_first=False",
}

ON_COMMAND_LINE = threading.Event()


class DataWarning(UserWarning):
    """Part of the input was left out or could not be used as asked."""


def tell(message: str) -> None:
    """Warn, pointing at the user's own call."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)


@contextlib.contextmanager
def naming(subject: str) -> Iterator[None]:
    """Put what it is about, such as a file or a view, before any complaint."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{subject}: {error}") from None


def option(flag: str, value: object = "") -> str:
    """A way to read a file, as this user would write it: to the command, or in Python.

    >>> option("--skip-line", 3)
    "read_table's skip_lines=[3]"
    """
    if ON_COMMAND_LINE.is_set():
        return f"{flag} {value}".rstrip()
    return f"read_table's {_KEYWORDS[flag].format(value)}"


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and a count of the others.

    >>> listed("abcd", most=2)
    'a, b and 2 more'
    """
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if texts[most:] else "")


def column_title(name: Any) -> str:
    """A column's name or, for an array's, its position."""
    return f"column {name}" if isinstance(name, numbers.Integral) else str(name)


def figure_text(value: float, digits: int = 4) -> str:
    """Significant digits, but never fewer than the whole part has.

    >>> figure_text(0.123456), figure_text(1234567.8)
    ('0.1235', '1234568')
    """
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def just_apart(observed: float, expected: float) -> list[str]:
    """Four significant digits, or as many more as it takes to show the difference.

    >>> just_apart(1_700_000_012.0, 1_700_000_003.1)
    ['1700000012', '1700000003']
    """
    gap = abs(observed - expected)
    closeness = abs(observed) / gap if 0 < gap < math.inf else 1
    digits = min(max(4, math.ceil(math.log10(closeness or 1)) + 1), 15)
    return [figure_text(value, digits) for value in (observed, expected)]

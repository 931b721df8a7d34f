"""Telling users what was done with their data."""

import contextlib
import inspect
import threading
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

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

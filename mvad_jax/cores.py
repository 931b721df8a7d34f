"""Host work on several CPU cores. NumPy and Arrow release the interpreter while they compute."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")

_MOST_THREADS = 4  # More would only queue for the interpreter.


def usable_cores() -> int:
    """The CPU cores that this process may run on, which a cluster's scheduler may have limited."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(job: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
    """`job` of each item, in order."""
    if (threads := min(len(items), usable_cores(), _MOST_THREADS)) < 2:
        return list(map(job, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(job, items))


def stretches(count: int, cells_each: int, cells: int = 2**17) -> list[slice]:
    """So many rows or columns in blocks of about `cells`, of which there is at least one.

    >>> stretches(5, 10, cells=30)
    [slice(0, 3, None), slice(3, 6, None)]
    """
    size = max(cells // max(cells_each, 1), 1)
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]

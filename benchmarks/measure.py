"""Timing and memory measurement shared by the suites."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

# The kernel's own high-water mark: getrusage would include the parent's memory before the exec.
_PRINT_PEAK = """
import atexit
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    printed: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, peak {self.gigabytes:.2f} GB"


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def compare(
    label: str, ours: Callable[[], object], peer: Callable[[], object], repeats: int = 3
) -> None:
    """Print the medians of alternating runs, and our first run, which includes compiling."""
    first, *later = [(seconds(ours), seconds(peer)) for _ in range(repeats + 1)]
    mine, theirs = map(statistics.median, zip(*later, strict=True))
    print(
        f"{label}: ours {mine:.3g} s (first run {first[0]:.3g} s), peer {theirs:.3g} s, "
        f"{theirs / mine:.2f} times as fast",
        flush=True,
    )


def in_new_process(source: str, limit: float | None = None) -> Cost:
    """The wall time and peak memory of a whole Python process on Linux, within `limit` seconds."""
    start = time.perf_counter()
    command = [sys.executable, "-c", _PRINT_PEAK + source]
    printed, _, peak = (
        subprocess.check_output(command, text=True, timeout=limit).rstrip().rpartition("\n")
    )
    return Cost(time.perf_counter() - start, int(peak) * 1024 / 1e9, printed)

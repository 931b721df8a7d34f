"""Less memory for the command on a very wide table."""

import ctypes
import platform

_WIDE_COLUMNS = 2000
_M_ARENA_MAX = -8


def share_one_heap(columns: int) -> None:
    """glibc gives each thread a heap, and every one would keep the room of a wide network's state.

    Threads may have to wait for a shared heap, so a narrower table is left as it is.
    """
    if columns > _WIDE_COLUMNS and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)

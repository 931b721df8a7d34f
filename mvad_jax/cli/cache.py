"""Compiled programs kept from one run of the command to the next.

Whoever can write to the cache can run code, so it is used only where no one else can. JAX neither
checks an entry nor writes it atomically, so each is sealed with a checksum after the run that wrote
it, and dropped before any run if the seal does not match.
"""

import contextlib
import os
import stat
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MOST_BYTES = 64 * 2**20
_COMPLAINT = "persistent compilation cache"


@contextlib.contextmanager
def compilation_cache() -> Iterator[None]:
    """Switch JAX's cache on for this process. Whatever is amiss, the run goes on without it."""
    import jax

    theirs = jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]
    if os.environ.get("MVAD_NO_CACHE") or theirs or (folder := checked_folder()) is None:
        yield
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_enable_xla_caches", "none")  # They have no limit.
    show, complaints = warnings.showwarning, []

    def show_others(message: Any, *details: Any) -> None:
        complaints.append(message) if _COMPLAINT in str(message) else show(message, *details)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", f".*{_COMPLAINT}")
        warnings.showwarning = show_others  # type: ignore[assignment]
        yield
    if not complaints:  # Otherwise a new entry may be cut short.
        with contextlib.suppress(OSError):
            seal(folder)


def checked_folder() -> Path | None:
    """The cache's folder with only sound entries in it, or None if it is not safe to use."""
    try:
        home = Path(os.environ.get("XDG_CACHE_HOME", ""))
        folder = (home if home.is_absolute() else Path.home() / ".cache").resolve() / "mvad_jax"
        folder.parent.mkdir(0o700, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        if os.name != "posix" or not _is_private(folder) or not os.access(folder, os.W_OK):
            return None
        for entry in folder.glob("*-cache"):
            if not _seal_of(entry).exists() or _seal_of(entry).read_bytes() != _checksum(entry):
                _drop(entry)
    except (OSError, RuntimeError):  # The second, if there is no home folder.
        return None
    return folder


def seal(folder: Path) -> None:
    """Vouch for the new entries, and drop the oldest ones beyond `MOST_BYTES`."""
    total = 0
    for entry in sorted(folder.glob("*-cache"), key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > MOST_BYTES:
            _drop(entry)
        elif not _seal_of(entry).exists():
            _seal_of(entry).write_bytes(_checksum(entry))


def _is_private(folder: Path) -> bool:
    """Whether only this user can write in it, or put another folder in its place."""

    def guarded(found: os.stat_result) -> bool:
        others = stat.S_IWOTH | (0 if found.st_gid == os.getegid() else stat.S_IWGRP)
        closed = not found.st_mode & others or bool(found.st_mode & stat.S_ISVTX)
        return closed and found.st_uid in (0, os.geteuid())

    own = folder.lstat()
    mine = stat.S_ISDIR(own.st_mode) and own.st_uid == os.geteuid() and not own.st_mode & 0o077
    return mine and all(guarded(parent.stat()) for parent in folder.parents)


def _seal_of(entry: Path) -> Path:
    return entry.with_name(f"{entry.name}.crc")


def _checksum(entry: Path) -> bytes:
    return zlib.crc32(entry.read_bytes()).to_bytes(4)


def _drop(entry: Path) -> None:
    _seal_of(entry).unlink(missing_ok=True)
    entry.unlink(missing_ok=True)

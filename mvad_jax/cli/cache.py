"""Compiled programs kept from one run of the command to the next.

JAX's own cache finds a program by its lowered form, so every run would trace and lower it again.
Here it is found by what defines it: its code, its static arguments, the types of the others, and
the software and machine. Whoever can write to the cache can run code, so it is used only where no
one else can.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
from jax.experimental import serialize_executable
from jaxlib import xla_client

import mvad_jax
from mvad_jax.compiling import kept_by
from mvad_jax.fitting.identity import described, is_complete

MOST_BYTES = 64 * 2**20
_TRACED_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy")


@contextlib.contextmanager
def compilation_cache() -> Iterator[None]:
    """Keep this process's programs. Whatever is amiss, the run goes on without the cache."""
    theirs = jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]
    unwanted = os.environ.get("MVAD_NO_CACHE") or theirs or jax.device_count() > 1
    if unwanted or (folder := checked_folder()) is None:
        yield
        return
    with kept_by(functools.partial(_kept, folder)):
        yield
    with contextlib.suppress(OSError):
        trim(folder)


def checked_folder() -> Path | None:
    """The cache's folder, or None if it is not safe to use."""
    try:
        home = Path(os.environ.get("XDG_CACHE_HOME", ""))
        folder = (home if home.is_absolute() else Path.home() / ".cache").resolve() / "mvad_jax"
        folder.parent.mkdir(0o700, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        usable = os.name == "posix" and _is_private(folder) and os.access(folder, os.W_OK)
    except (OSError, RuntimeError):  # The second, if there is no home folder.
        return None
    return folder if usable else None


def trim(folder: Path) -> None:
    """Drop the entries beyond `MOST_BYTES` that were used longest ago."""
    total = 0
    for entry in sorted(folder.iterdir(), key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > MOST_BYTES:
            entry.unlink()


def _kept(folder: Path, jitted: Any, definition: tuple[Any, ...]) -> Callable[..., Any]:
    programs: dict[Any, Any] = {}

    def call(*leaves: Any) -> Any:
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return jitted(*leaves)
        key = tuple(map(jax.typeof, leaves)), jax.config.jax_default_matmul_precision  # type: ignore[attr-defined]
        if key not in programs:
            programs[key] = _program(folder, jitted, definition, leaves)
        return programs[key](*leaves)

    return call


def _program(folder: Path, jitted: Any, definition: Any, leaves: tuple[Any, ...]) -> Any:
    if not is_complete(description := described(definition)):
        return jitted
    identity = description, [*map(jax.typeof, leaves)], described(jax.config.values), _setting()
    entry = folder / hashlib.sha256(repr(identity).encode()).hexdigest()
    with contextlib.suppress(OSError):
        content = entry.read_bytes()
        if content[:4] == _checksum(content[4:]):  # Else it is damaged, or still being written.
            entry.touch()
            (code, inputs, outputs), calls_a_library = pickle.loads(content[4:])
            if calls_a_library:  # Lowering is what loads LAPACK and the like.
                jitted.lower(*leaves)
            device = jax.devices()[:1]
            return serialize_executable.deserialize_and_load(code, inputs, outputs, None, device)
    lowered = jitted.lower(*leaves)
    program, calls_a_library = lowered.compile(), "custom_call" in lowered.as_text()
    with contextlib.suppress(OSError, ValueError, NotImplementedError, pickle.PicklingError):
        content = pickle.dumps((serialize_executable.serialize(program), calls_a_library))
        entry.write_bytes(_checksum(content) + content)
    return program


@functools.cache
def _setting() -> tuple[Any, ...]:
    """The state of our source, the versions of the libraries, and the kind of processor."""
    files = {path: path.stat() for path in Path(mvad_jax.__file__).parent.rglob("*.py")}
    devices = jax.devices()
    return (
        sorted((str(path), found.st_mtime_ns, found.st_size) for path, found in files.items()),
        [sys.version, *(__import__(name).__version__ for name in _TRACED_LIBRARIES)],
        os.environ.get("XLA_FLAGS"),
        devices[0].client.platform_version,
        xla_client.get_topology_for_devices(devices).fingerprint(),
    )


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _is_private(folder: Path) -> bool:
    """Whether only this user can write in it, or put another folder in its place."""

    def guarded(found: os.stat_result) -> bool:
        others = stat.S_IWOTH | (0 if found.st_gid == os.getegid() else stat.S_IWGRP)
        closed = not found.st_mode & others or bool(found.st_mode & stat.S_ISVTX)
        return closed and found.st_uid in (0, os.geteuid())

    own = folder.lstat()
    mine = stat.S_ISDIR(own.st_mode) and own.st_uid == os.geteuid() and not own.st_mode & 0o077
    return mine and all(guarded(parent.stat()) for parent in folder.parents)

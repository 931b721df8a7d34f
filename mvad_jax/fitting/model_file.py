"""The model file: a signature, a format version, a SHA-256 checksum, then MessagePack.

It holds plain values, numeric arrays and records of the classes marked `storable`. Reading it
imports and runs nothing that the file names.
"""

import dataclasses
import functools
import hashlib
import os
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import msgpack
import numpy as np

from mvad_jax.data.files.atomic import FileKind, replacing
from mvad_jax.fitting.migrations import MIGRATIONS
from mvad_jax.storable import STORABLE, OwnCode, stored_name

FORMAT_VERSION = 2

_SIGNATURE = b"\x89MVAD\r\n\x1a"
_HEADER = struct.Struct("<8sI32s")
MODEL_FILE = FileKind.marked("a model", _SIGNATURE, ".mvad")


class NotStorableError(ValueError):
    """A value cannot be saved without saving code."""


class MissingCodeError(ValueError):
    """A file needs code that the caller has neither given nor imported."""


def write(path: str | os.PathLike[str], contents: Any) -> None:
    """Save a tree of storable values, atomically."""
    body = msgpack.packb(_to_plain(contents))
    with replacing(path, MODEL_FILE) as file:
        file.write(_HEADER.pack(_SIGNATURE, FORMAT_VERSION, hashlib.sha256(body).digest()))
        file.write(body)


def read(path: str | os.PathLike[str], own_code: Mapping[str, Any] | None = None) -> Any:
    """Load what `write` saved. `own_code` gives each `OwnCode` again, by its setting."""
    with Path(path).open("rb") as file:
        header = file.read(_HEADER.size)
        if len(header) < _HEADER.size or not header.startswith(_SIGNATURE):
            raise ValueError(f"{path} is not an mvad model file, or its start is damaged")
        body = file.read()
    _, version, checksum = _HEADER.unpack(header)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, newer than this release's {FORMAT_VERSION}; "
            "upgrade mvad_jax to open it"
        )
    if version < 1 or hashlib.sha256(body).digest() != checksum:
        raise ValueError(f"{path} is damaged: its checksum does not match. Copy or fit it again")
    try:
        contents = msgpack.unpackb(body)
        for migrate in MIGRATIONS[version - 1 :]:
            migrate(contents)
        return _from_plain(contents, own_code or {})
    except MissingCodeError as error:
        raise ValueError(f"{path} needs {error}") from None
    except (
        ValueError,
        TypeError,
        AttributeError,
        LookupError,
        RecursionError,
        msgpack.UnpackException,
    ) as error:
        raise ValueError(
            f"{path} holds something this release cannot read ({error!r}); if a newer release "
            "saved it, upgrade mvad_jax"
        ) from None


def can_hold(value: Any) -> bool:
    """Whether `write` would save all of the value."""
    try:
        _to_plain(value, whole=True)
    except NotStorableError:
        return False
    return True


def _to_plain(value: Any, whole: bool = False) -> Any:
    """A scalar as itself, and anything else as a list that starts with its kind."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    plain, kind = functools.partial(_to_plain, whole=whole), type(value).__name__
    if isinstance(value, OwnCode) and not whole:
        return ["own", value.setting, type(value.value).__name__]
    record: Any = type(value)
    known = STORABLE.get(stored_name(record))
    if known is not None and known.__module__ == record.__module__:  # Perhaps defined again since.
        names = getattr(record, "_fields", None) or [f.name for f in dataclasses.fields(record)]
        return [stored_name(record), {name: plain(getattr(value, name)) for name in names}]
    if isinstance(value, np.ndarray | jax.Array) and value.dtype.kind in "biuf":
        array = np.asarray(value).astype(value.dtype.newbyteorder("<"), copy=False)
        return ["array", array.dtype.str, array.shape, array.tobytes()]
    if isinstance(value, Mapping):
        return ["dict", *([plain(key), plain(item)] for key, item in value.items())]
    if type(value) in (list, tuple):
        return [kind, *map(plain, value)]
    raise NotStorableError(f"a model file cannot hold a {kind}")


def _from_plain(plain: Any, own_code: Mapping[str, Any]) -> Any:
    built = functools.partial(_from_plain, own_code=own_code)
    match plain:
        case ["array", str(dtype), list(shape), bytes(data)] if np.dtype(dtype).kind in "biuf":
            return np.frombuffer(data, dtype).reshape(shape).copy()
        case ["dict", *pairs]:
            return {built(key): built(item) for key, item in pairs}
        case ["list", *items]:
            return [*map(built, items)]
        case ["tuple", *items]:
            return (*map(built, items),)
        case ["own", str(setting), str(kind)]:
            if setting not in own_code:
                raise MissingCodeError(
                    f"your own {setting}, of which it holds only the weights. In Python, call "
                    f"mvad_jax.load(path, {setting}={kind}(...))"
                )
            return OwnCode(setting, own_code[setting])
        case [str(kind), dict(fields)]:
            return _record(kind)(**{name: built(item) for name, item in fields.items()})
        case None | bool() | int() | float() | str():
            return plain
    raise ValueError("unknown kind of entry")


def _record(kind: str) -> type:
    """The class of this name. A script's may since have been imported from its file."""
    module, _, name = kind.rpartition(":")
    if kind not in STORABLE and module in ("", "__main__"):
        moved = [record for known, record in STORABLE.items() if known.endswith(f":{name}")]
        if len(moved) == 1:
            return moved[0]
    if kind not in STORABLE and module:
        remedy = "Define or import it" if module == "__main__" else f"Run `import {module}`"
        raise MissingCodeError(f"the class {name}. {remedy} before loading the file")
    return STORABLE[kind]

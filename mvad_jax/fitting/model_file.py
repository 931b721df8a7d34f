"""The model file: a signature, a format version, a SHA-256 checksum, then MessagePack.

It holds plain values, numeric arrays and records of the classes marked `storable`. Reading it
imports and runs nothing that the file names.
"""

import dataclasses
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
from mvad_jax.storable import STORABLE

FORMAT_VERSION = 2

_SIGNATURE = b"\x89MVAD\r\n\x1a"
_HEADER = struct.Struct("<8sI32s")
MODEL_FILE = FileKind.marked("a model", _SIGNATURE, ".mvad")


class NotStorableError(ValueError):
    """A value cannot be saved without saving code."""


def write(path: str | os.PathLike[str], contents: Any) -> None:
    """Save a tree of storable values, atomically."""
    body = msgpack.packb(_to_plain(contents))
    with replacing(path, MODEL_FILE) as file:
        file.write(_HEADER.pack(_SIGNATURE, FORMAT_VERSION, hashlib.sha256(body).digest()))
        file.write(body)


def read(path: str | os.PathLike[str]) -> Any:
    """Load what `write` saved."""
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
        return _from_plain(contents)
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
    """Whether `write` would accept the value."""
    try:
        _to_plain(value)
    except NotStorableError:
        return False
    return True


def _to_plain(value: Any) -> Any:
    """A scalar as itself, and anything else as a list that starts with its kind."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    kind = type(value).__name__
    record: Any = STORABLE.get(kind)
    if record is type(value):
        names = getattr(record, "_fields", None) or [f.name for f in dataclasses.fields(record)]
        return [kind, {name: _to_plain(getattr(value, name)) for name in names}]
    if isinstance(value, np.ndarray | jax.Array) and value.dtype.kind in "biuf":
        array = np.asarray(value).astype(value.dtype.newbyteorder("<"), copy=False)
        return ["array", array.dtype.str, array.shape, array.tobytes()]
    if isinstance(value, Mapping):
        return ["dict", *([_to_plain(key), _to_plain(item)] for key, item in value.items())]
    if type(value) in (list, tuple):
        return [kind, *map(_to_plain, value)]
    raise NotStorableError(f"a model file cannot hold a {kind}")


def _from_plain(plain: Any) -> Any:
    match plain:
        case ["array", str(dtype), list(shape), bytes(data)] if np.dtype(dtype).kind in "biuf":
            return np.frombuffer(data, dtype).reshape(shape).copy()
        case ["dict", *pairs]:
            return {_from_plain(key): _from_plain(item) for key, item in pairs}
        case ["list", *items]:
            return [*map(_from_plain, items)]
        case ["tuple", *items]:
            return (*map(_from_plain, items),)
        case [str(kind), dict(fields)]:
            return STORABLE[kind](**{name: _from_plain(item) for name, item in fields.items()})
        case None | bool() | int() | float() | str():
            return plain
    raise ValueError("unknown kind of entry")

"""A setting in words that another process would choose too, whatever code it holds."""

import dataclasses
import functools
import hashlib
import inspect
import re
import types
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mvad_jax.storable import is_ours

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def described(setting: Any) -> Any:
    """Plain values that tell `optax.adam(0.1)` from `optax.adam(0.2)`, and code from its edits."""
    seen: dict[int, Any] = {}  # It holds the values too, so that no id is used again.

    def describe(value: Any) -> Any:
        match value:
            case None | int() | float() | str() | bytes():
                return value
            case np.ndarray() | jax.Array() if jnp.issubdtype(value.dtype, jnp.number):
                return value.shape, hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
            case Mapping():
                return [(describe(key), describe(item)) for key, item in value.items()]
            case list() | tuple():
                return [*map(describe, value)]
            case set() | frozenset():
                return sorted(map(repr, map(describe, value)))
            case functools.partial():
                return describe((value.func, value.args, value.keywords))
            case types.MethodType():
                return describe((value.__func__, value.__self__))
            case types.CodeType():
                return value.co_code, value.co_names, describe(value.co_consts)
            case type() | types.FunctionType():
                first = id(value) not in seen
                seen[id(value)] = value
                return value.__qualname__, first and describe(_source(value))
        if dataclasses.is_dataclass(value):
            fields = {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
            return describe((type(value), fields))
        if inner := getattr(value, "__wrapped__", None):
            return type(value).__name__, describe(inner)
        return describe(type(value)), _ADDRESS.sub("", repr(value))

    return describe(setting)


def is_complete(description: Any) -> bool:
    """Whether it is free of objects that say nothing of their state."""
    return " object>" not in repr(description)


def _source(code: Callable[..., Any]) -> Any:
    """A class's methods; or a function's body, and what it uses of its closure and its own file."""
    if isinstance(code, type):
        members = (m for base in code.__mro__[:-1] for m in vars(base).values())
        methods = map(inspect.unwrap, filter(inspect.isfunction, members))
        written = [
            m for m in methods if m.__module__ == code.__module__ and m.__name__ != "__init__"
        ]
        return [] if is_ours(code) else written
    closure = [cell.cell_contents for cell in code.__closure__ or ()]
    named = [code.__globals__.get(name) for name in code.__code__.co_names]
    nearby = [
        value
        for value in named
        if isinstance(value, int | float | str | tuple)
        or (callable(value) and getattr(value, "__module__", None) == code.__module__)
    ]
    return code.__code__, code.__defaults__, closure, nearby

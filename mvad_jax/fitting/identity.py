"""A setting in words that another process would choose too, whatever code it holds."""

import dataclasses
import functools
import hashlib
import re
import types
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

_DEEPEST = 16
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def described(value: Any, depth: int = 0) -> Any:
    """Plain values that tell `optax.adam(0.1)` from `optax.adam(0.2)`, with no memory address."""
    if depth > _DEEPEST:
        return None
    inner = functools.partial(described, depth=depth + 1)
    match value:
        case np.ndarray() | jax.Array() if np.issubdtype(value.dtype, np.number):
            return value.shape, hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
        case Mapping():
            return [(inner(key), inner(item)) for key, item in value.items()]
        case list() | tuple():
            return [*map(inner, value)]
        case functools.partial():
            return inner((value.func, value.args, value.keywords))
        case types.FunctionType():
            numbers = [c for c in value.__code__.co_consts if isinstance(c, int | float)]
            held = [cell.cell_contents for cell in value.__closure__ or ()]
            return value.__qualname__, numbers, inner([c for c in held if c is not value])
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {
            field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)
        }
        return type(value).__qualname__, inner(fields)
    return _ADDRESS.sub("", repr(value))

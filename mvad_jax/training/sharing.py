"""Host work that the fits of a sweep would each repeat, such as preparing and uploading rows."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax

Result = TypeVar("Result")

# Where every fit has arguments of its own, remembering all would hold every fit's rows.
_MOST_RESULTS = 8
_results = contextvars.ContextVar[dict[Any, Any] | None]("results", default=None)


@contextlib.contextmanager
def sharing() -> Iterator[None]:
    """Within the block, `once` remembers its latest results."""
    token = _results.set({})
    try:
        yield
    finally:
        _results.reset(token)


def once(function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, or its earlier result for the very same arrays. Do not change it."""
    if (results := _results.get()) is None:
        return function(*arguments)
    leaves, structure = jax.tree.flatten(arguments)
    key = function, structure, *[id(leaf) if getattr(leaf, "ndim", 0) else leaf for leaf in leaves]
    # The arguments are held, so that no other array takes their ids.
    results[key] = results.pop(key, None) or (function(*arguments), arguments)
    if len(results) > _MOST_RESULTS:
        del results[next(iter(results))]
    return results[key][0]

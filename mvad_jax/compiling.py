"""`jax.jit` for a process that meets any number of shapes.

JAX keeps a compiled program as long as its function lives. Each holds megabytes, and a hundred or
so of the 65,530 memory mappings that Linux allows. So here every shape gets a function of its own,
and the one that was used longest ago is let go. The user's own functions keep their programs.
"""

import collections
import contextlib
import dataclasses
import enum
import functools
import inspect
import itertools
import os
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import jax
import jaxlib

_FIRST_ROOM, _MOST_ROOM = 32, 128
_DROPS_BETWEEN_SWEEPS = 32
_LIBRARIES = ("jax.", "optax.")

Keeper = Callable[[Any, tuple[Any, ...]], Callable[..., Any]]
"""Given a jitted function and all that defines it, returns what to call in its place."""
_KEEPERS: list[Keeper] = []


class Effort(enum.IntEnum):
    """How far a CPU's compiler optimises. For a short job, compiling is the larger cost.

    It changes the rounding, so it must follow from the size of a job and from nothing else.
    """

    LEAST = 0
    SOME = 1
    FULL = 2


def bounded_jit(
    function: Callable[..., Any],
    static_argnums: int | Sequence[int] = (),
    static_argnames: str | Sequence[str] = (),
    donate_argnums: int | None = None,
    exact: bool = True,
) -> Callable[..., Any]:
    """`jax.jit(function, ...)`, of whose programs only those in recent use are kept.

    Accelerators round the inputs of float32 products to three digits unless told otherwise. Only
    gradient steps can afford that, so every other program is `exact`.

    A call from the host, but not one from traced code, may name an `effort`.
    """
    names = list(inspect.signature(function).parameters)
    static = {static_argnames} if isinstance(static_argnames, str) else {*static_argnames}
    numbers = [static_argnums] if isinstance(static_argnums, int) else static_argnums
    static.update(names[at] for at in numbers)
    places = [at for at, name in enumerate(names) if name in static]

    def new_program(key: Any) -> Any:
        # It takes leaves alone, so that JAX does not hash and flatten the arguments a second time.
        _, fixed, structure, effort, _ = key

        def program(*leaves: Any) -> Any:
            args, kwargs = structure.unflatten(leaves)
            for place, value in fixed:
                (kwargs if isinstance(place, str) else args)[place] = value
            with jax.default_matmul_precision("highest") if exact else contextlib.nullcontext():
                return function(*args, **kwargs)

        program.__name__ = getattr(function, "__name__", "program")
        numbered = structure.unflatten(range(structure.num_leaves))[0]
        donated = [] if donate_argnums is None else jax.tree.leaves(numbered[donate_argnums])
        options = _compiler_options(effort)
        jitted = jax.jit(program, donate_argnums=donated, compiler_options=options)  # noqa: TID251
        definition = function, fixed, structure, donated, exact, options
        return _KEEPERS[-1](jitted, definition) if _KEEPERS else jitted

    @functools.wraps(function)
    def call(*args: Any, effort: Effort = Effort.FULL, **kwargs: Any) -> Any:
        traced = list(args)
        fixed: list[Any] = [(name, kwargs.pop(name)) for name in list(kwargs) if name in static]
        for at in places:
            if at < len(args):
                fixed.append((at, args[at]))
                traced[at] = None
        leaves, structure = jax.tree_util.tree_flatten((traced, kwargs))
        shapes = tuple([getattr(leaf, "shape", ()) for leaf in leaves])
        key = new_program, tuple(fixed), structure, effort, shapes
        return _PROGRAMS.get(key, new_program)(*leaves)

    return call


@contextlib.contextmanager
def kept_by(keeper: Keeper) -> Iterator[None]:
    """Pass every program that is made meanwhile, on any thread, through `keeper`."""
    _KEEPERS.append(keeper)
    try:
        yield
    finally:
        _KEEPERS.remove(keeper)


def _compiler_options(effort: Effort) -> dict[str, Any] | None:
    """What the user has set in XLA_FLAGS stands."""
    if effort is Effort.FULL or jax.default_backend() != "cpu":
        return None
    options: dict[str, Any] = {
        "xla_backend_optimization_level": int(effort),
        "xla_cpu_parallel_codegen_split_count": 2,  # Each part is slow to set up, and to load.
    }
    if jaxlib.__version__.startswith("0.10."):  # Later versions have only the slower emitters.
        options["xla_cpu_use_fusion_emitters"] = False
    theirs = os.environ.get("XLA_FLAGS", "")
    return {name: value for name, value in options.items() if name not in theirs} or None


@dataclasses.dataclass
class _Entry:
    program: Any
    last_use: int


class _Programs:
    """The most recently used programs. One that is dropped and then missed adds to the room."""

    def __init__(self, room: int) -> None:
        self._room, self._drops = room, 0
        self._kept: dict[Hashable, _Entry] = {}
        self._dropped: collections.deque[int] = collections.deque(maxlen=_MOST_ROOM)
        self._clock = itertools.count()
        self._lock = threading.RLock()

    def get(self, key: Hashable, new_program: Callable[[Any], Any]) -> Any:
        entry = self._kept.get(key) or self._add(key, new_program)
        entry.last_use = next(self._clock)
        return entry.program

    def _add(self, key: Hashable, new_program: Callable[[Any], Any]) -> _Entry:
        with self._lock:
            if entry := self._kept.get(key):  # Another thread was first.
                return entry
            self._room = min(self._room + (hash(key) in self._dropped), _MOST_ROOM)
            if len(self._kept) >= self._room:
                self._drop(min(self._kept, key=lambda kept: self._kept[kept].last_use))
            return self._kept.setdefault(key, _Entry(new_program(key), next(self._clock)))

    def _drop(self, key: Hashable) -> None:
        del self._kept[key]
        self._dropped.append(hash(key))
        self._drops += 1
        if self._drops % _DROPS_BETWEEN_SWEEPS == 0:
            _forget_library_traces()


def _forget_library_traces() -> None:
    """JAX also keeps, without limit, a trace of `jnp.add` and the like for each shape it has met.

    They come to megabytes for each shape of table. No public call drops them alone.
    """
    with contextlib.suppress(ImportError, AttributeError):
        from jax._src.interpreters.partial_eval import trace_to_jaxpr

        traces: Any = trace_to_jaxpr
        for function in [weak() for weak in {key[0] for key in traces.cache_keys()}]:
            if str(getattr(function, "__module__", "")).startswith(_LIBRARIES):
                traces.evict_weakref(function)


_PROGRAMS = _Programs(_FIRST_ROOM)

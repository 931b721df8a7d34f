"""The classes that a model file may name, and the user's code that it leaves a place for."""

import dataclasses
from typing import Any, TypeVar

Record = TypeVar("Record", bound=type)

STORABLE: dict[str, type] = {}


def storable(record: Record) -> Record:
    """Let a dataclass or NamedTuple be saved. Its name and fields become part of the format."""
    name = stored_name(record)
    if name in STORABLE and STORABLE[name].__module__ != record.__module__:
        raise TypeError(f"two storable classes are named {name}")
    STORABLE[name] = record  # A notebook may define a class again.
    return record


def stored_name(record: type) -> str:
    """Another package's classes go by their module too, so that no two collide."""
    return record.__name__ if is_ours(record) else f"{record.__module__}:{record.__name__}"


def is_ours(kind: type) -> bool:
    """Whether this package defines the class."""
    return kind.__module__.startswith(f"{__package__}.")


@dataclasses.dataclass(frozen=True, eq=False)
class OwnCode:
    """The user's object from a `setting`. A file names it, and `load` is given it again.

    It can be a key of compiled code even if the object has no hash.
    """

    setting: str
    value: Any

    def __hash__(self) -> int:
        return hash(self._key())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OwnCode) and self._key() == other._key()

    def _key(self) -> Any:
        try:
            return hash(self.value), self.value
        except TypeError:
            return id(self.value)

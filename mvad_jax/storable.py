"""The closed list of classes that a model file may name."""

from typing import TypeVar

Record = TypeVar("Record", bound=type)

STORABLE: dict[str, type] = {}


def storable(record: Record) -> Record:
    """Let a dataclass or NamedTuple be saved. Its name and fields become part of the format."""
    if STORABLE.setdefault(record.__name__, record).__module__ != record.__module__:
        raise TypeError(f"two storable classes are named {record.__name__}")
    return record

"""Several streams about the same rows, side by side."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from mvad_jax.data.notices import listed
from mvad_jax.data.streams.blocks import Block
from mvad_jax.data.streams.stream import Stream


class ViewsStream(Stream):
    """Its blocks are lists or dicts of tables, as the streams were given."""

    def __init__(self, views: Sequence[Stream] | Mapping[Any, Stream]) -> None:
        self._names = list(views) if isinstance(views, Mapping) else None
        self._views = list(views.values() if isinstance(views, Mapping) else views)
        if len({len(view) for view in self._views}) > 1:
            named = zip(self._names or range(len(self._views)), self._views, strict=True)
            found = listed(f"view {name!r} has {len(view):,}" for name, view in named)
            raise ValueError(f"views must have the same number of rows, but {found}")
        self.memory = min(view.memory for view in self._views)
        self.seeks = all(view.seeks for view in self._views)
        self.files = tuple(file for view in self._views for file in view.files)

    def __len__(self) -> int:
        return len(self._views[0])

    @property
    def row_bytes(self) -> float:
        return sum(view.row_bytes for view in self._views)

    def within(self, memory: float) -> Self:
        return type(self)(self._together([view.within(memory) for view in self._views]))

    def only(self, rows: np.ndarray) -> Stream:
        return ViewsStream(self._together([view.only(rows) for view in self._views]))

    def whole(self) -> Block:
        return self._together([view.whole() for view in self._views])

    def blocks(self, size: int | None = None) -> Iterator[tuple[slice, Block]]:
        streams = (view.blocks(size or self.block_rows) for view in self._views)
        for parts in zip(*streams, strict=True):
            yield parts[0][0], self._together([block for _, block in parts])

    def read(self, rows: np.ndarray) -> Block:
        return self._together([view.read(rows) for view in self._views])

    def pieces(self, size: int) -> Iterator[Block]:
        return (block for _, block in self.blocks(size))

    def _together(self, blocks: list[Block]) -> Block:
        return blocks if self._names is None else dict(zip(self._names, blocks, strict=True))

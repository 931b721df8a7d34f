"""What one call of `fit` was given. The members of a sweep share it, and so encode it once."""

import dataclasses
import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from mvad_jax.data.encoders.encoder import Encoder, Features, Source
from mvad_jax.data.notices import listed, tell
from mvad_jax.data.streams.stream import Stream
from mvad_jax.fitting.scorer import Context, to_cells

_FEWEST_ROWS = 3


@dataclasses.dataclass
class Encoded:
    """An encoder, and the features that it gives all rows of a task."""

    encoder: Encoder
    features: Features
    spilled: Any = None
    """The features of a whole stream on disk, once a fit has needed them."""
    spilling: threading.Lock = dataclasses.field(default_factory=threading.Lock)

    def cells(self, rows: np.ndarray | None) -> Any:
        """The `Cells` of some rows, or of all."""
        return self._all_cells if rows is None else to_cells(take_rows(self.features, rows))

    @functools.cached_property
    def _all_cells(self) -> Any:
        return to_cells(self.features)


class Whole(NamedTuple):
    """An input too large to hold, of which a task's rows are a sample."""

    stream: Stream
    known: Context
    context: Context
    sampled: np.ndarray
    uniform: np.ndarray
    """Which sampled rows were drawn evenly, and not for their label or condition."""


@dataclasses.dataclass
class Task:
    """Rows to fit, and what is known of each."""

    source: Source
    known: Context = dataclasses.field(default_factory=dict)
    """Passed to the detector's `_train`."""
    context: Context = dataclasses.field(default_factory=dict)
    """Passed to the method when it scores these rows."""
    details: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Kept in the fitted detector."""
    whole: Whole | None = None

    def __post_init__(self) -> None:
        if len(self.source) < _FEWEST_ROWS:
            raise ValueError(f"fitting takes at least {_FEWEST_ROWS} rows, not {len(self.source)}")
        self._encodings: dict[bytes | None, Encoded] = {}

    def encoded(self, fit_encoder: Callable[[Any], Encoder], rows: np.ndarray | None) -> Encoded:
        """All rows under an encoder that is fitted on some `rows`, or on all."""
        key = None if rows is None else rows.tobytes()
        if key not in self._encodings:
            encoder = fit_encoder(take_rows(self.source, self.typical(rows)))
            unasked = [f"{n} ({why})" for n, why in encoder.left_out.items() if why != "as asked"]
            if unasked and not self._encodings:
                tell(f"columns left out: {listed(unasked)}")
            self._encodings[key] = Encoded(encoder, encoder.encode(self.source))
        return self._encodings[key]

    def typical(self, rows: np.ndarray | None) -> Any:
        """Those of the rows, or of all, that were not sampled for their label or condition."""
        if self.whole is None or self.whole.uniform.all():
            return rows
        uniform = self.whole.uniform
        return np.flatnonzero(uniform) if rows is None else rows[uniform[rows]]


def take_rows(tree: Any, rows: np.ndarray | slice | None) -> Any:
    """Some rows of every leaf, or all."""
    return tree if rows is None else jax.tree.map(lambda leaf: leaf[rows], tree)

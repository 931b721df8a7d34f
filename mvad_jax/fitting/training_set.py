"""What one call of `fit` was given. The members of a sweep share it, and so encode it once."""

import copy
import dataclasses
import functools
import threading
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from mvad_jax.data.checks.drift import with_drift
from mvad_jax.data.checks.profile import Profile
from mvad_jax.data.encoders.conditions import Conditions
from mvad_jax.data.encoders.encoder import Encoder, Features
from mvad_jax.data.encoders.inputs import Reader, kind_of
from mvad_jax.data.labels import read_labels, split_labels
from mvad_jax.data.notices import column_title, listed, tell
from mvad_jax.data.rows import open_rows
from mvad_jax.fitting.plan import Inputs
from mvad_jax.fitting.sampling import Annotations, sample_rows
from mvad_jax.fitting.scorer import to_cells
from mvad_jax.numerics.blocks import take_rows

_FEWEST_ROWS = 3


@dataclasses.dataclass
class Encoded:
    """An encoder, and the features that it gives the rows in memory."""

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


class TrainingSet:
    """All `rows` and what is `known` of them, and the same for those `held` in memory.

    Of an input too large to hold, those are the rows at the positions `sampled`. The `uniform`
    ones among them were not drawn for their label or condition.
    """

    def __init__(self, reader: Reader, X: Any, labels: Any = None, condition: Any = None) -> None:
        anomaly_value = reader.anomaly_value
        if isinstance(labels, str):
            (X, labels), anomaly_value = split_labels(X, labels, anomaly_value), None
        self.rows = rows = open_rows(X, reader, reader.file_shape)
        self.conditions = None if condition is None else Conditions.fit(condition, len(rows))
        self.known = Annotations(
            None if labels is None else read_labels(labels, len(rows), anomaly_value),
            self.conditions and self.conditions.encode(condition, len(rows)),
        )
        if len(rows) < _FEWEST_ROWS:
            raise ValueError(f"fitting takes at least {_FEWEST_ROWS} rows, not {len(rows)}")
        if rows.stream is None:
            self.held, self.sampled, self.uniform = rows.source, None, np.ones(len(rows), bool)
        else:
            self.sampled, self.uniform = sample_rows(len(rows), rows.stream.sample_rows, self.known)
            self.held = reader(rows.stream.read(self.sampled))
        self.held_known: Annotations = take_rows(self.known, self.sampled)
        labelled = 0 if labels is None else int(np.sum(self.known.labels >= 0))
        self.inputs = Inputs(kind_of(self.held), labelled, condition is not None)
        self._encodings: dict[Any, Encoded] = {}

    @functools.cached_property
    def profile(self) -> Profile:
        """What later batches are compared with."""
        even = None if self.uniform.all() else np.flatnonzero(self.uniform)
        return Profile.fit(take_rows(self.held, even), float(self.uniform.sum() / len(self.rows)))

    def drifted(self, rng: np.random.Generator, lateness: np.ndarray, rows: np.ndarray) -> Self:
        """Of a series, the set in which these `rows` are spread over the levels it may drift to."""
        moved = copy.copy(self)
        moved.held, columns = with_drift(rng, self.held, lateness, rows)
        moved._encodings = {}  # noqa: SLF001  Its own copy.
        names = listed(map(column_title, columns))
        drifting = f". Further drift is allowed for in {names}" if columns else ""
        tell(
            "the rows are a time series, so the latest set the threshold. Its false-alarm rate "
            f"holds only while the process stays as it was{drifting}"
        )
        return moved if columns else self

    def encoded(self, fit_encoder: Callable[[Any], Encoder], rows: np.ndarray | None) -> Encoded:
        """The held rows under an encoder that is fitted on some of them, or on all."""
        key = fit_encoder, None if rows is None else rows.tobytes()
        if key not in self._encodings:
            if not self.uniform.all():
                rows = np.flatnonzero(self.uniform) if rows is None else rows[self.uniform[rows]]
            encoder = fit_encoder(take_rows(self.held, rows))
            unasked = [f"{n} ({why})" for n, why in encoder.left_out.items() if why != "as asked"]
            if unasked and not self._encodings:
                tell(f"columns left out: {listed(unasked)}")
            self._encodings[key] = Encoded(encoder, encoder.encode(self.held))
        return self._encodings[key]

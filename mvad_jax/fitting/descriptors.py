"""Encoded rows as feedback sees them, and what a fit keeps of its own rows for that."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from mvad_jax.cores import in_threads, stretches
from mvad_jax.data.encoders.cellwise.encoder import CODE_UNIT, CellEncoder
from mvad_jax.data.encoders.encoder import Encoder, Features
from mvad_jax.fitting.scorer import Scorer, to_cells
from mvad_jax.methods.feedback.descriptor import Describer, Describing, Roles, flattened
from mvad_jax.methods.feedback.model import Adjustment
from mvad_jax.methods.feedback.queue import Prospects
from mvad_jax.methods.feedback.space import Places, RowSpace
from mvad_jax.numerics.sampling import fixed_sample
from mvad_jax.storable import storable

_SAMPLE_ROWS, _SAMPLE_CELLS = 5000, 2**23
_BLOCK_CELLS = 2**19
_ODDNESS_STRESS = 5.0  # Oddness is a logarithm, and alone tells of a gap or a word that is new.


@storable
class Feedback(NamedTuple):
    """How rows are placed among the training rows, and what any verdicts have taught."""

    describer: Describer
    space: RowSpace
    adjustment: Adjustment | None = None
    outdates_scores: bool = False
    """Whether verdicts came when the training rows were not at hand to be scored again."""

    @classmethod
    def fit(cls, encoder: Encoder, rows: np.ndarray, scores: np.ndarray) -> Self:
        """From `described` rows, and scores that are typical of them."""
        rows = rows[fixed_sample(len(rows), min(_SAMPLE_ROWS, _SAMPLE_CELLS // rows.shape[1] + 1))]
        describer = Describer.fit(rows, _roles(encoder, rows.shape[1]))
        return cls(describer, RowSpace.fit(describer(rows), scores))

    def places(self, rows: Any, scores: Any) -> Places:
        """Of `described` rows with their method's own scores."""
        return self.space.places(self.describer(rows), scores)

    def moved(self, rows: Any, scores: Any) -> Any:
        """Those scores after the verdicts. It can be traced."""
        if self.adjustment is None:
            return scores
        return self.adjustment.scores(self.places(rows, scores), scores)

    def in_blocks(self, job: Callable[..., Any], rows: np.ndarray, scores: np.ndarray) -> list[Any]:
        """`job(rows, scores)` for any number of rows, in bounded memory."""
        verdicts = 0 if self.adjustment is None else len(self.adjustment.weights)
        blocks = stretches(len(rows), 4 * self.space.centre.size + verdicts, _BLOCK_CELLS)
        return in_threads(lambda at: job(rows[at], scores[at]), blocks)

    def scores(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """`moved`, for any number of rows."""
        return np.concatenate(self.in_blocks(self.moved, rows, scores))

    def entries(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each row's place among the verdicts, or -1 if it has had none."""

        def find(*some: np.ndarray) -> np.ndarray:
            assert self.adjustment is not None
            return Prospects.of(self.places(*some), self.adjustment).copy_of

        return np.concatenate(self.in_blocks(find, rows, scores))


@dataclasses.dataclass(frozen=True)
class OwnRows:
    """The `described` rows that a fit held, with the method's scores. They are never saved."""

    rows: np.ndarray
    scores: np.ndarray
    held_out: np.ndarray | None
    """Which of them calibrate the threshold, if any do."""

    def scores_of(self, rows: np.ndarray) -> np.ndarray:
        """NaN for each row that is not among these."""
        (keys, order), wanted = self._index, _keys(rows)
        at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return np.where(keys[at] == wanted, self.scores[order[at]], np.nan)

    @functools.cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        keys = _keys(self.rows)
        order = np.argsort(keys)
        return keys[order], order


def described(scorer: Scorer, features: Features) -> Any:
    """One vector for each row: the method's own if it has one, or else its features."""
    method = scorer.method
    if not isinstance(method, Describing):
        return flattened(features)
    if isinstance(jax.tree.leaves(features)[0], np.ndarray):
        return scorer.apply(type(method).descriptor, features)
    return method.descriptor(scorer.params, to_cells(features))


def blamed_places(encoder: Encoder, width: int) -> np.ndarray:
    """For each of a table's features, the one that takes its blame."""
    if not isinstance(encoder, CellEncoder):
        return np.arange(width)
    measures, _, calendars, _, oddness = _blocks(encoder)
    own = np.split(oddness, np.cumsum([len(measures), len(calendars), len(encoder.classes)]))
    return np.concatenate([own[0], own[2], own[1], own[2], oddness])


def _roles(encoder: Encoder, width: int) -> Roles:
    if not isinstance(encoder, CellEncoder):
        return Roles.of_numbers(width)
    measures, rarities, calendars, codes, oddness = _blocks(encoder)
    evidence = np.concatenate([measures, rarities, oddness])
    stress = np.where(np.isin(evidence, oddness), _ODDNESS_STRESS, 1)
    return Roles(np.append(measures, calendars), codes, evidence, stress, CODE_UNIT)


def _blocks(encoder: CellEncoder) -> list[np.ndarray]:
    slots = encoder.slots
    widths = [*map(len, (slots.measures, slots.classes, slots.calendars, slots.classes, slots.all))]
    return np.split(np.arange(sum(widths)), np.cumsum(widths[:-1]))


def _keys(rows: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row's bits."""
    factors = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
    bits = np.ascontiguousarray(rows, np.float32).view(np.uint32)
    blocks = stretches(len(rows), rows.shape[1], _BLOCK_CELLS)
    return np.concatenate(in_threads(lambda at: bits[at] @ factors, blocks))

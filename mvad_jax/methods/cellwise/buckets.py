"""Rounding a short table's slots up to one of a few sizes, since compiling outlasts its fit."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mvad_jax.methods.cellwise.records import MOST_CLASSES, MOST_JUDGED, SPARE_GROUP, Columns
from mvad_jax.methods.padding import Padded, Padding
from mvad_jax.methods.template import Trained, TrainingData
from mvad_jax.training import Training

Fit = Callable[[np.random.Generator, TrainingData, Any], Training[Trained]]

SHORT_ROWS = 20_000
_MEASURES, _CALENDARS, _CATEGORIES, _WATCHED = 16, 4, 8, 8
_FEW_CLASSES, _CLASSES = 64, 128
_SPARE_CLASSES = 2


def in_a_bucket(fit: Fit) -> Fit:
    """`fit` with spare slots, which no network sees and which count for nothing in a score."""

    @functools.wraps(fit)
    def padded_fit(
        rng: np.random.Generator, data: TrainingData, settings: Any
    ) -> Training[Trained]:
        short = data.all_rows is None and len(data.cells.values) <= SHORT_ROWS
        if not (short and data.columns and (bucket := _bucket(data.columns))):
            return (yield from fit(rng, data, settings))
        columns, padding = bucket
        cells, held_out = (own and padding.cells(own) for own in (data.cells, data.held_out))
        padded = dataclasses.replace(data, cells=cells, held_out=held_out, columns=columns)
        trained = yield from fit(rng, padded, settings)
        return dataclasses.replace(trained, method=Padded(trained.method, padding))

    return padded_fit


def _bucket(columns: Columns) -> tuple[Columns, Padding] | None:
    """None for a table of nothing but dates, or too wide for every slot to be judged."""
    blocks = columns.blocks
    watched = blocks.slots - blocks.numbers - blocks.classes
    held = blocks.measures, blocks.calendars, blocks.classes, watched
    room = (
        _rounded_up(max(blocks.measures, 1), _MEASURES),
        _rounded_up(blocks.calendars, _CALENDARS),
        _rounded_up(blocks.classes and blocks.classes + 1, _CATEGORIES),
        _rounded_up(max(watched, 1), _WATCHED),
    )
    # The last spare category takes the classes that are left over.
    sizes = np.append(columns.class_sizes, [_SPARE_CLASSES] * (room[2] - held[2])).astype(int)
    sizes[-1:] += -sizes.sum() % (_FEW_CLASSES if sizes.sum() <= _FEW_CLASSES else _CLASSES)
    judged = sum(room[:3])
    if not blocks.measures + blocks.classes or judged > MOST_JUDGED or sizes.sum() > MOST_CLASSES:
        return None

    measures, calendars, classes, _ = kinds = [*map(np.less, map(np.arange, room), held)]
    present = np.concatenate(kinds)
    groups, has_gaps = np.full(judged, SPARE_GROUP), np.zeros(sum(room[:2]), bool)
    groups[present[:judged]], has_gaps[present[: len(has_gaps)]] = columns.groups, columns.has_gaps
    features = np.concatenate([measures, classes, calendars, classes, present])
    wider = type(blocks)(*room[:3], sum(room), blocks.code_unit)
    padding = Padding(tuple(np.flatnonzero(features).tolist()), len(features))
    return Columns(wider, sizes, groups, has_gaps, present), padding


def _rounded_up(count: int, step: int) -> int:
    return count + -count % step

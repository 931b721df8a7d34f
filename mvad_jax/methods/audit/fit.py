"""Fitting the default for tables: its two kinds of network, then the ensemble."""

import dataclasses

import numpy as np
from jaxtyping import PyTree

from mvad_jax.methods.audit.calibration import (
    anomalous_side,
    class_allowances,
    flag_allowances,
    parting_score,
)
from mvad_jax.methods.audit.model import AuditParams, Calibration, TableAudit, population_of
from mvad_jax.methods.audit.pace import hurried
from mvad_jax.methods.cellwise import fit as cellwise
from mvad_jax.methods.cellwise.buckets import in_a_bucket
from mvad_jax.methods.derm import fit as derm
from mvad_jax.methods.ensemble import fit as ensemble
from mvad_jax.methods.template import Cells, Trained, TrainingData
from mvad_jax.numerics.blocks import map_on_host, take_rows
from mvad_jax.numerics.sampling import all_or_some
from mvad_jax.training import Training, side_by_side

THRESHOLD = 12.0
"""The score above which a row is flagged."""

_CELL_WEIGHT = 2.5
_HALF_TRUSTED_ROWS = 300
_SAMPLE_ROWS = 20_000
_MOST_CLASSES = 256  # In one column.


@dataclasses.dataclass(frozen=True)
class Settings:
    """Those of the two kinds of network. With `clean`, every row is trusted."""

    clean: bool = False
    autoencoders: derm.Settings = dataclasses.field(default_factory=derm.Settings)
    cells: cellwise.Settings = dataclasses.field(default_factory=cellwise.Settings)
    may_hurry: bool = False
    """Whether the autoencoders' pace may follow the table's shape."""


@in_a_bucket
def fit(rng: np.random.Generator, data: TrainingData, settings: Settings) -> Training[Trained]:
    """The history's "loss" is the autoencoders', and its "cell_loss" the columns' networks'."""
    data, (cell_rng, own_rng) = dataclasses.replace(data, all_rows=None), rng.spawn(2)
    first = cellwise.untrained(rng, data, settings.cells)
    networks, audit = yield from side_by_side(
        cellwise.train(cell_rng, data, settings.cells, first),
        _fit_population(own_rng, data, settings, first),
    )
    params = audit.params._replace(cellwise=networks.params)
    return Trained(audit.method, params, audit.history | {"cell_loss": networks.history["loss"]})


def _fit_population(
    rng: np.random.Generator, data: TrainingData, settings: Settings, networks: Trained
) -> Training[Trained]:
    """All but the columns' `networks`, which have no weight until the end and may be untrained."""
    blocks, sizes, *_ = cellwise.columns_of(data)
    cells, held_out = (own and population_of(blocks, own) for own in (data.cells, data.held_out))
    pace = settings.autoencoders
    pace = hurried(pace, cells.values) if settings.may_hurry else pace
    autoencoders = yield from derm.fit(rng, TrainingData(cells), pace)
    shapes = (
        (len(sizes), np.clip(sizes.sum(), 1, _MOST_CLASSES)),
        blocks.measures,
        (),
        (),
        (),
        2 * cells.values.shape[1] + 1,
    )
    neutral = Calibration._make(np.zeros(shape, np.float32) for shape in shapes)

    def distances(
        method: PyTree, params: PyTree, rows: Cells, calibration: Calibration = neutral
    ) -> np.ndarray:
        """The ensemble's scores alone, through the final scorer so that no more is compiled."""
        spare = (0, 0), (0, data.cells.values.shape[1] - rows.values.shape[1])
        whole = Cells(np.pad(rows.values, spare), np.pad(rows.observed, spare))
        probe = AuditParams(params, networks.params, calibration)
        return data.score(TableAudit(method, networks.method), probe, whole)

    own_data = TrainingData(cells, held_out=held_out, score=distances)
    population = ensemble.fit_around(rng, own_data, autoencoders, settings.clean)
    method = TableAudit(population.method, networks.method)

    sample = take_rows(data.cells, all_or_some(rng, len(cells.values), _SAMPLE_ROWS))
    scores = distances(population.method, population.params, sample)
    excess, classes = scores - method.ordinary_distance, neutral.classes.copy()
    for own, codes, size in zip(classes, blocks.codes_of(sample.values).T, sizes, strict=True):
        own[:size] = class_allowances(excess, codes.astype(int), size)
    flags = flag_allowances(excess, sample.values[:, : blocks.measures]).astype(np.float32)
    calibration = Calibration._make([classes, flags, *neutral[2:]])
    if classes.any() or flags.any():
        scores = distances(population.method, population.params, sample, calibration)
    parting = parting_score(scores, max(int(cells.observed.any(0).sum()), 1))
    side = np.asarray(neutral.side)
    weight = _CELL_WEIGHT
    if settings.clean:  # Rows that are new to the networks surprise them more, the fewer they saw.
        weight *= len(cells.values) / (len(cells.values) + _HALF_TRUSTED_ROWS)
    else:
        rows = population_of(blocks, sample)
        side = anomalous_side(scores, *map_on_host(population.params.marginals.read, *rows)[1:])
    found = classes, flags, parting, THRESHOLD - parting, weight, side
    calibration = Calibration._make(np.array(own, np.float32) for own in found)
    params = AuditParams(population.params, networks.params, calibration)
    return Trained(method, params, population.history)

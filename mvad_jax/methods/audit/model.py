"""One score for both ways in which a row can be odd."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from mvad_jax.methods.cellwise.model import CellwiseNetworks
from mvad_jax.methods.cellwise.records import Blocks
from mvad_jax.methods.ensemble.model import EnsembleParams, TableEnsemble
from mvad_jax.methods.template import Attribution, Cells
from mvad_jax.storable import storable


@storable
class Calibration(NamedTuple):
    """What becomes of the ensemble's score, and what the cells add to it."""

    classes: Float[Array, "categories classes"]
    flags: Float[Array, " measures"]
    """So much of a high score is usual in a class, or with a measure off its median."""
    parting: Float[Array, ""]
    lift: Float[Array, ""]
    """Is added from the score `parting` on, which takes such rows above the threshold."""
    cell_weight: Float[Array, ""]
    side: Float[Array, " readings"]
    """The direction in which the high scores lie, by rank and by rarity, and then a constant."""


@storable
class AuditParams(NamedTuple):
    ensemble: EnsembleParams
    cellwise: PyTree
    calibration: Calibration


@storable
@dataclasses.dataclass(frozen=True)
class TableAudit:
    """The ensemble's score, which has a deviation near 1, plus any strong evidence in a cell."""

    ensemble: TableEnsemble
    cellwise: CellwiseNetworks
    ordinary_evidence: float = 2.2
    """Up to about so many nats, the cells add nothing."""
    ordinary_distance: float = 2.0
    """Up to here the ensemble's score stands as it is."""
    foretold: float = 0.95
    """A cell with this chance, given the rest of its row, is no reason however far out it lies."""

    def score(self, params: AuditParams, cells: Cells) -> Float[Array, " n"]:
        evidence = self.cellwise.score(params.cellwise, cells)
        strong = jax.nn.softplus(2 * (evidence - self.ordinary_evidence)) / 2
        distance, calibration = self._distance(params, cells), params.calibration
        apart = jnp.clip(1 + 10 * (distance - calibration.parting), 0, 1)
        _, rank, rarity = self.ensemble.readings(
            params.ensemble, population_of(self.cellwise.blocks, cells)
        )
        on_side = jnp.hstack([rank, rarity]) @ calibration.side[:-1] + calibration.side[-1]
        return (
            distance
            + on_side.clip(-1, 1)
            + calibration.lift * apart
            + calibration.cell_weight * strong
        )

    def attribute(self, params: AuditParams, cells: Cells) -> Attribution:
        """The wrong cell if there is one, and otherwise the cells that set the row apart."""
        blocks, found = self.cellwise.blocks, self.cellwise.findings(params.cellwise, cells)
        apart = self.ensemble.deviations(
            params.ensemble, population_of(self.cellwise.blocks, cells)
        )
        if blocks.classes:  # The rarities follow the measures, and the class slots the calendars.
            measures, rarities = jnp.split(apart, [blocks.measures], 1)
            apart = jnp.hstack([measures, jnp.zeros((apart.shape[0], blocks.calendars)), rarities])
        apart = jnp.pad(apart, ((0, 0), (0, found.blame.shape[1] - apart.shape[1])))
        apart *= jnp.square(jax.nn.relu(1 - found.chance / self.foretold))
        apart /= apart.sum(1, keepdims=True) + 1e-9

        in_a_cell = jax.nn.sigmoid(2 * (found.score - self._distance(params, cells)))[:, None]
        wrong, distant = in_a_cell * found.blame, (1 - in_a_cell) * apart
        is_measure = jnp.arange(apart.shape[1])[None] < blocks.measures
        expected = jnp.where(is_measure & (distant > wrong), 0, found.expected)
        return Attribution(
            *(blocks.as_features(x, cells.values) for x in (wrong + distant, expected))
        )

    def _distance(self, params: AuditParams, cells: Cells) -> Float[Array, " n"]:
        """A known kind of row keeps its place above the ordinary ones, but only just."""
        blocks, (classes, flags, *_) = self.cellwise.blocks, params.calibration
        codes = blocks.codes_of(cells.values).astype(jnp.int32)
        usual = jnp.take_along_axis(classes.T, codes, 0, mode="clip").sum(1)
        usual += (cells.values[:, : blocks.measures] != 0) @ flags
        distance = self.ensemble.score(params.ensemble, population_of(self.cellwise.blocks, cells))
        allowed = jnp.clip(distance - self.ordinary_distance, 0, usual)
        return distance - allowed + 0.3 * allowed / (1 + allowed)


def population_of(blocks: Blocks, cells: Cells) -> Any:
    """What the ensemble sees: the measures and each category's rarity, or else the calendar."""
    width = blocks.measures + blocks.classes or blocks.calendars
    return Cells(cells.values[:, :width], cells.observed[:, :width])

"""The detectors that judge each cell of a table: alone, and as part of the default."""

from typing import Any

import numpy as np

from mvad_jax.data.encoders.cellwise.encoder import CODE_UNIT, CellEncoder
from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.settings import (
    COUNT,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    RATE,
    UNSET,
    setting,
)
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.plan import Inputs, Plan
from mvad_jax.methods.audit import fit as audit
from mvad_jax.methods.cellwise import fit as cellwise
from mvad_jax.methods.cellwise.records import Blocks, Columns
from mvad_jax.methods.derm import fit as derm
from mvad_jax.methods.ensemble.flags import EnsembleDetails, ensemble_cut
from mvad_jax.storable import storable

_MOST_ROWS = 64_000  # As many as the networks' steps can see.
_HIDDEN = (64, 32)  # Also for a wide table, where they would take most of the time.


@storable
class Cellwise(Detector):
    """Finds the wrong cell in an otherwise ordinary row, by predicting each cell from the others.

    Args:
        width: The units in each of the two layers of each column's network.
        epochs: Passes over the rows. Unset, training takes about 400 steps.
        batch_size: Rows in each step.
        learning_rate: Adam's largest step size.
        dropout: The share of input cells hidden in training.
        error_share: The chance of a cell being wrong that the loss allows for.
        sparsity: The penalty on each column that a network reads.
    """

    width: int = setting(cellwise.Settings.width, COUNT)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(cellwise.Settings.batch_size, COUNT)
    learning_rate: float = setting(cellwise.Settings.learning_rate, POSITIVE)
    dropout: float = setting(cellwise.Settings.dropout, FRACTION)
    error_share: float = setting(cellwise.Settings.error_share, RATE)
    sparsity: float = setting(cellwise.Settings.sparsity, NON_NEGATIVE)

    def plan(self, inputs: Inputs) -> Plan:
        settings = self.settings_as(cellwise.Settings)
        return Plan(
            cellwise.fit, settings, lambda _: cellwise.THRESHOLD, _encoder(self), columns_of
        )


@storable
class Ensemble(Detector):
    """What `AutoDetector` picks for a table without labels: `Cellwise`, DERM and distances."""

    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int | None = setting(None, COUNT | UNSET)
    learning_rate: float | None = setting(None, POSITIVE | UNSET)

    def plan(self, inputs: Inputs) -> Plan:
        pace = pace_of(self)
        networks = derm.Settings(hidden=_HIDDEN, **pace), cellwise.Settings(**pace)
        return Plan(
            audit.fit,
            audit.Settings(self.contamination == 0, *networks, may_hurry=not pace),
            _audit_threshold,
            _encoder(self),
            columns_of,
            most_rows=_MOST_ROWS,
        )


def pace_of(detector: Detector) -> dict[str, Any]:
    """Those of a detector's epochs, batch size and learning rate that are set."""
    settings = detector.get_params(deep=False)
    names = ("epochs", "batch_size", "learning_rate")
    return {name: settings[name] for name in names if settings[name] is not None}


def columns_of(encoder: CellEncoder) -> Columns:
    """What the methods need to know of the encoder's features."""
    slots = encoder.slots
    numbers = [*slots.measures, *slots.calendars]
    # Readings of dates foretell each other by arithmetic, or only within the training period.
    alone = np.array([slot.kind in ("number", "category") for slot in numbers + slots.classes])
    return Columns(
        Blocks(
            len(slots.measures), len(slots.calendars), len(slots.classes), len(slots.all), CODE_UNIT
        ),
        np.array([classes.size for classes in encoder.classes], int),
        np.where(alone, np.arange(len(alone)), -1),
        np.array([slot.kind == "number" for slot in numbers], bool),
    )


def _audit_threshold(fitted: Fitted) -> float:
    if isinstance(details := fitted.trained.details, EnsembleDetails):
        return ensemble_cut(fitted.typical_scores, details.outlying_rows, fitted.rows)
    return audit.THRESHOLD


def _encoder(detector: Detector) -> Any:
    return _clean_encoder if detector.contamination == 0 else _contaminated_encoder


def _clean_encoder(table: Any) -> CellEncoder:
    return CellEncoder.fit(table, clean=True)


def _contaminated_encoder(table: Any) -> CellEncoder:
    return CellEncoder.fit(table, clean=False)

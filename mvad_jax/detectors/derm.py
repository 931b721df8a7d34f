"""Collaborative autoencoders trained under DERM."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import flax.linen as nn
import numpy as np

from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.interface import WithCodes
from mvad_jax.detectors.settings import (
    AGGREGATION,
    COUNT,
    FLAG,
    FRACTION,
    MODULE,
    NON_NEGATIVE,
    POSITIVE,
    REAL,
    UNSET,
    WIDTHS,
    FromPaper,
    one_of,
    setting,
)
from mvad_jax.fitting.plan import Inputs, Plan
from mvad_jax.fitting.scorer import to_cells
from mvad_jax.methods.aggregation import Aggregation
from mvad_jax.methods.derm import fit
from mvad_jax.methods.derm.model import CollaborativeAutoencoders
from mvad_jax.storable import storable


@storable
class DERM(FromPaper, WithCodes, Detector):
    """Autoencoders that learn the ordinary rows of a contaminated table and not the odd ones.

    Args:
        members: The number of autoencoders. They see one batch and share each row's weight.
        network: Your own Linen module, from a batch to its reconstruction or to a pair of its
            code and reconstruction. `hidden` is then unused.
        hidden: The encoder's widths, ending with the code. Unset, they follow the table's width.
        aggregation: How a batch's row losses become one: "derm", "term", "erm", or a JAX function
            of the losses. A function with a parameter named `t` is given `t`.
        t: DERM's power (1 if unset), or TERM's tilt (-1 if unset).
        reduction: A row's loss is the "mean" or the "sum" of its squared errors over members and
            features. That scale sets how hard TERM tilts. The score is always the mean.
        epochs: Passes over the rows. Unset, training takes about 500 steps; fewer if very wide.
        batch_size: Rows in each step.
        learning_rate: Adam's step size.
        dropout: The share of input cells hidden in training.
        jitter: The deviation of the noise added to the other input cells in training.
        loss_floor: Added to each row's loss. It caps the weight of rows that are already learnt.
        track_weights: Record the weight that each row was trained with in each epoch, and the
            length of its own gradient, in `history_["weights"]` and `history_["gradient_norms"]`.
    """

    input_kinds: ClassVar[tuple[str, ...]] = ("table", "images")
    published_settings: ClassVar[Mapping[str, Any]] = {
        "reduction": "sum",
        "dropout": 0,
        "jitter": 0,
        "loss_floor": 0,
    }

    members: int = setting(fit.Settings.members, COUNT)
    network: nn.Module | None = setting(None, MODULE | UNSET)
    hidden: Sequence[int] | None = setting(None, WIDTHS | UNSET)
    aggregation: Aggregation = setting(fit.Settings.aggregation, AGGREGATION)
    t: float | None = setting(None, REAL | UNSET)
    reduction: str = setting(fit.Settings.reduction, one_of("mean", "sum"))
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(fit.Settings.batch_size, COUNT)
    learning_rate: float = setting(fit.Settings.learning_rate, POSITIVE)
    dropout: float = setting(fit.Settings.dropout, FRACTION)
    jitter: float = setting(fit.Settings.jitter, NON_NEGATIVE)
    loss_floor: float = setting(fit.Settings.loss_floor, NON_NEGATIVE)
    track_weights: bool = setting(fit.Settings.track_weights, FLAG)

    def plan(self, inputs: Inputs) -> Plan:
        return Plan(fit.fit, self.settings_as(fit.Settings))

    def gradient_weights(self, X: Any) -> np.ndarray:
        """Each row's weight if `X` were one batch with no noise, where 1 is an average row's."""
        self.copy(optimizer=None, callback=None, random_state=None).check_settings()
        method, params, _ = self.fitted_.scorer
        return fit.row_weights(
            method, params, to_cells(self.encode(X)), self.settings_as(fit.Settings)
        )

    def reconstruct(self, X: Any, *, units: str = "encoded") -> Any:
        """Each member's reconstruction of `encode(X)`, as `(members, rows, features)`.

        In the "original" units of `X`, it is the members' mean.
        """
        by_row = self.fitted_.scorer.apply(CollaborativeAutoencoders.by_member, self.encode(X))
        return (
            by_row.swapaxes(0, 1) if units == "encoded" else self._in_units(by_row.mean(1), units)
        )

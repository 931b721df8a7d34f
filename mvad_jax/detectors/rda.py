"""Robust deep autoencoders."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

import flax.linen as nn
import numpy as np

from mvad_jax.data.encoders.scaling import LIMIT
from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.interface import WithCodes, once_per_fit
from mvad_jax.detectors.settings import (
    COUNT,
    FLAG,
    MODULE,
    NON_NEGATIVE,
    POSITIVE,
    UNSET,
    WIDTHS,
    FromPaper,
    number,
    one_of,
    setting,
)
from mvad_jax.detectors.sweep import sweep
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.plan import Inputs, Plan, tail_threshold
from mvad_jax.methods.rda import fit
from mvad_jax.methods.rda.model import RobustAutoencoder
from mvad_jax.storable import storable

_DECAY = number("a number above 0 and at most 1", lambda v: 0 < v <= 1)


@storable
class RDA(FromPaper, WithCodes, Detector):
    """Splits data into a part L that an autoencoder restores and a sparse remainder S.

    Args:
        penalty: What S is sparse in: "row" (odd rows), "cell" (damaged cells or pixels) or
            "column" (bad features).
        lam: Lambda, the size up to which a residual stays out of S: a row's norm, a cell's
            magnitude or a column's root mean square, on the scale of `encode(X)`. Unset, each
            round chooses it from the residuals.
        trim: Under the row penalty, rows with a non-zero S sit out the next round, so that the
            network does not slowly learn them. At least half of the rows always train.
        relative: Under the row penalty, divide an image's residual by the root of its
            reconstruction's contrast, so that faint images are not passed for being faint.
        network: Your own Linen module, from a batch to its reconstruction or to a pair of its
            code and reconstruction. `hidden` and `tied` are then unused.
        hidden: The encoder's widths, ending with the code. Unset, they follow the data.
        tied: Use the paper's network: tied weights, sigmoids and, for images, cross-entropy.
        rounds: The most rounds of training and shrinking.
        tolerance: Stop when a round moves the reconstruction by less than this share of the
            data's deviation.
        epochs: Passes over the rows in all rounds together. They are run in full. Unset, a round
            takes 25 to 100 steps and counts as one epoch.
        batch_size: Rows in each step.
        learning_rate: Adam's step size in the first round.
        decay: The factor on the learning rate from one round to the next.
    """

    input_kinds: ClassVar[tuple[str, ...]] = ("table", "images")
    published_settings: ClassVar[Mapping[str, Any]] = {
        "tied": True,
        "trim": False,
        "relative": False,
        "rounds": 8,
        "epochs": 800,
        "decay": 1,
    }

    penalty: str = setting(fit.Settings.penalty, one_of("row", "cell", "column"))
    lam: float | None = setting(None, POSITIVE | UNSET)
    trim: bool = setting(fit.Settings.trim, FLAG)
    relative: bool = setting(fit.Settings.relative, FLAG)
    network: nn.Module | None = setting(None, MODULE | UNSET)
    hidden: Sequence[int] | None = setting(None, WIDTHS | UNSET)
    tied: bool = setting(fit.Settings.tied, FLAG)
    rounds: int = setting(fit.Settings.rounds, COUNT)
    tolerance: float = setting(fit.Settings.tolerance, NON_NEGATIVE)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(fit.Settings.batch_size, COUNT)
    learning_rate: float = setting(fit.Settings.learning_rate, POSITIVE)
    decay: float = setting(fit.Settings.decay, _DECAY)

    def plan(self, inputs: Inputs) -> Plan:
        settings, epochs = self.settings_as(fit.Settings), self.epochs is not None
        return Plan(fit.fit, settings, _threshold, epochs_need_memory=epochs, keeps_source=True)

    def reconstruct(self, X: Any, *, units: str = "encoded") -> Any:
        """What the network makes of each row, like `encode(X)` or else in its "original" units."""
        return self._in_units(self.fitted_.scorer.attribution(self.encode(X)).expected, units)

    def fit_path(self, X: Any, lambdas: Iterable[float | None]) -> list[Self]:
        """A fitted copy of this detector for each lambda, all trained in one `vmap`."""
        # The copies must hold out the same rows.
        seed = self.random_state
        seed = int(np.random.default_rng().integers(2**32)) if seed is None else seed
        return list(sweep(self, X, {"lam": lambdas, "random_state": [seed]})["detector"])

    def decompose(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """L and S, which sum to `encode(X)`. A missing cell is NaN in L and zero in S."""
        features = self.encode(X)
        sparse = self.fitted_.scorer.apply(RobustAutoencoder.decompose, features).sparse
        bounded = features.clip(-LIMIT, LIMIT)
        return bounded - sparse, sparse + np.nan_to_num(features - bounded)

    @property
    def low_rank_(self) -> np.ndarray:
        """L for the rows given to `fit`."""
        return self._training_parts[0]

    @property
    def sparse_(self) -> np.ndarray:
        """S for the rows given to `fit`."""
        return self._training_parts[1]

    @property
    def lambda_(self) -> float:
        """The lambda of the last round."""
        return float(self.history_["lambda"][-1])

    @property
    def rounds_(self) -> int:
        """The number of rounds that were run."""
        return len(self.history_["movement"])

    @once_per_fit
    def _training_parts(self) -> tuple[np.ndarray, np.ndarray]:
        if self.fitted_.source is None:
            raise AttributeError("a model file holds no training rows; call decompose on them")
        return self.decompose(self.fitted_.source)


def _threshold(fitted: Fitted) -> float:
    """Under the row penalty, flag exactly the rows whose S is not zero."""
    by_row = fitted.trained.method.penalty == "row"
    return float(fitted.trained.params["shrinkage"]) if by_row else tail_threshold(fitted)

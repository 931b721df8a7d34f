"""Robust deep autoencoders."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from mvad_jax.data.encoders.scaling import LIMIT
from mvad_jax.detectors.autoencoding import AutoencodingDetector
from mvad_jax.detectors.settings import (
    COUNT,
    FLAG,
    NON_NEGATIVE,
    POSITIVE,
    UNSET,
    WIDTHS,
    number,
    one_of,
    setting,
)
from mvad_jax.detectors.sweep import sweep
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.task import Task
from mvad_jax.methods.rda.fit import Rounds, alternate
from mvad_jax.methods.rda.model import RobustAutoencoder
from mvad_jax.methods.template import Cells, Trained
from mvad_jax.storable import storable
from mvad_jax.training import Schedule, Training

_DECAY = number("a number above 0 and at most 1", lambda v: 0 < v <= 1)
_STEPS_PER_ROUND = (25, 100)


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class RDA(AutoencodingDetector):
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

    penalty: str = setting("row", one_of("row", "cell", "column"))
    lam: float | None = setting(None, POSITIVE | UNSET)
    trim: bool = setting(True, FLAG)
    relative: bool = setting(True, FLAG)
    hidden: Sequence[int] | None = setting(None, WIDTHS | UNSET)
    tied: bool = setting(False, FLAG)
    rounds: int = setting(30, COUNT)
    tolerance: float = setting(0.03, NON_NEGATIVE)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(128, COUNT)
    learning_rate: float = setting(2.5e-3, POSITIVE)
    decay: float = setting(0.86, _DECAY)

    def fit_path(self, X: Any, lambdas: Iterable[float | None]) -> list[Self]:
        """A fitted copy of this detector for each lambda, all trained in one `vmap`."""
        # The copies must hold out the same rows.
        seed = self.random_state
        seed = int(np.random.default_rng().integers(2**32)) if seed is None else seed
        return list(sweep(self, X, {"lam": lambdas, "random_state": [seed]})["detector"])

    def decompose(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """L and S, which sum to `encode(X)`. A missing cell is NaN in L and zero in S."""
        features = self.encode(X)
        sparse = self._run(RobustAutoencoder.decompose, features, {}).sparse
        bounded = features.clip(-LIMIT, LIMIT)
        return bounded - sparse, sparse + np.nan_to_num(features - bounded)

    @property
    def low_rank_(self) -> np.ndarray:
        """L for the rows given to `fit`."""
        return self._training_parts()[0]

    @property
    def sparse_(self) -> np.ndarray:
        """S for the rows given to `fit`."""
        return self._training_parts()[1]

    @property
    def lambda_(self) -> float:
        """The lambda of the last round."""
        return float(self.history_["lambda"][-1])

    @property
    def rounds_(self) -> int:
        """The number of rounds that were run."""
        return len(self.history_["movement"])

    def _fitting(self, task: Task) -> Training[None]:
        yield from super()._fitting(task)
        # Outside the fitted state, because a model file must not carry the training data.
        self._source = task.whole.stream if task.whole else task.source
        self._parts: tuple[np.ndarray, np.ndarray] | None = None

    def _training_parts(self) -> tuple[np.ndarray, np.ndarray]:
        if self._fitted and "_source" not in vars(self):
            raise AttributeError("a model file holds no training rows; call decompose on them")
        self._parts = self._parts or self.decompose(self._source)
        return self._parts

    def _train(
        self, rng: np.random.Generator, cells: Cells, **known: np.ndarray
    ) -> Training[Trained]:
        rows, pixels = len(cells.values), cells.values.ndim > 2
        hidden = tuple(map(int, self.hidden or self._default_widths(cells.values[0].size, pixels)))
        by_row = self.penalty == "row"
        trim, relative = by_row and bool(self.trim), by_row and pixels and bool(self.relative)
        method = RobustAutoencoder(hidden, self.penalty, bool(self.tied), pixels, trim, relative)
        one_pass = -(-rows // self.batch_size)
        if self.epochs is None:
            schedule = Schedule(self.rounds, int(np.clip(2 * one_pass, *_STEPS_PER_ROUND)))
        else:
            schedule = Schedule(self.epochs, one_pass)
        tolerance = self.tolerance if self.epochs is None else 0
        rounds = Rounds(
            schedule, self.rounds, self.batch_size, self.learning_rate, self.decay, tolerance
        )
        params, history = yield from alternate(rng, method, cells, self.lam, rounds)
        return Trained(method, params, history)

    def _default_widths(self, features: int, pixels: bool) -> tuple[int, ...]:
        if self.tied and pixels:
            return 400, 200
        # A wide code would restore the anomalies too.
        return 128 if pixels else 64, int(np.clip(features // 3, 1, 12))

    def _automatic_cut(self, fitted: Fitted) -> float:
        """Under the row penalty, flag exactly the rows whose S is not zero."""
        method = fitted.trained.method
        if isinstance(method, RobustAutoencoder) and method.penalty == "row":
            return float(fitted.trained.params["shrinkage"])
        return super()._automatic_cut(fitted)

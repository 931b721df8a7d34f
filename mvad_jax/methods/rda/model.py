"""Robust deep autoencoders: X = L + S, where an autoencoder restores L and S is sparse."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Key, PyTree, Scalar

from mvad_jax.losses import prox_l1, prox_l21
from mvad_jax.methods import reconstruction
from mvad_jax.methods.template import Attribution, Cells, memoized
from mvad_jax.networks import Network, initialize
from mvad_jax.networks.adapters import OwnAutoencoder, required_code
from mvad_jax.networks.bottleneck import Bottleneck, TiedBottleneck
from mvad_jax.numerics.sampling import evenly_spaced
from mvad_jax.numerics.spreads import median_and_spread
from mvad_jax.storable import OwnCode, storable
from mvad_jax.training import Diagnostics, Hyper, TrainStep, make_train_step

_DEVIATIONS = 3.0
_SMALLEST_LAMBDA = 1e-3
_SMALLEST_SPREAD = 1e-3
_GREY_LEVEL = 1 / 255


class Split(NamedTuple):
    """Where the alternation stands, for each training row."""

    low_rank: Any
    restored: Any
    weights: Any


class Decomposition(NamedTuple):
    """Rows as a trained method sees them."""

    sparse: Float[Array, "n ..."]
    restored: Float[Array, "n ..."]
    code: Float[Array, "n code"]


@storable
@dataclasses.dataclass(frozen=True)
class RobustAutoencoder:
    """Trained parameters are a "network", its "offset", the usual "contrast" and the "shrinkage".

    The shrinkage is lambda or, under the column penalty, the share of each column's residual that
    goes to S: a column's norm belongs to the training set, and no new row may change it.
    """

    hidden: tuple[int, ...]
    penalty: str
    tied: bool
    pixels: bool
    """Whether the features lie between 0 and 1, so that the output passes through a sigmoid."""
    trim: bool
    relative: bool
    """Whether a row's residual is measured against the contrast of its reconstruction."""
    passes: int = 8
    least_contrast: float = 0.01
    shape: tuple[int, ...] = ()
    """Of one example, for a user's `own` network, whose output is taken as it is."""
    own: OwnCode | None = None

    @property
    def network(self) -> Bottleneck | TiedBottleneck | Network:
        if self.own is not None:
            return Network(OwnAutoencoder(self.own.value, self.shape))
        return (TiedBottleneck if self.tied else Bottleneck)(self.hidden)

    def init(self, rng: np.random.Generator, rows: Float[np.ndarray, "n d"]) -> PyTree:
        offset = reconstruction.average_output(rows, logits=self.pixels)
        contrast = np.float32(evenly_spaced(rows).std(1).mean() + _SMALLEST_LAMBDA)
        network = initialize(rng, self.network, rows[:1])
        return {"network": network, "offset": offset, "contrast": contrast}

    @memoized
    def train_step(self) -> TrainStep:
        """The first half of a round. Batches are `(cells of L, row weights)`."""
        return make_train_step(self.loss, optax.adam, part="network")

    def loss(
        self, params: PyTree, key: Key[Array, ""], batch: tuple[Cells, Array], hyper: Hyper
    ) -> tuple[Scalar, Diagnostics]:
        low_rank, weights = batch
        _, output = self._apply(params, low_rank.values)
        if self.tied and self.pixels:
            losses = reconstruction.cross_entropy(output, low_rank)
        else:
            losses = reconstruction.squared_error(self._expected(output), low_rank) / 2
        return weights @ losses / jnp.maximum(weights.sum(), 1), {}

    def shrink(
        self, params: PyTree, cells: Cells, split: Split, lam: Scalar
    ) -> tuple[Split, Array, Diagnostics]:
        """The second half of a round: the next split, its shrinkage and diagnostics.

        A `lam` of NaN is chosen from the residuals.
        """
        restored = self._expected(self._apply(params, split.low_rank)[1])
        residuals = reconstruction.residuals(restored, cells)
        allowance = self._allowance(params, restored)
        sizes = self._sizes(residuals / allowance)
        lam = jnp.where(jnp.isnan(lam), self._automatic_lambda(sizes, residuals.shape[1]), lam)
        shrinkage = lam
        if self.penalty == "column":
            # Shrinking a column is shrinking its size, taken as a vector of one entry.
            shrinkage = prox_l21(sizes[None], lam, axis=0) / jnp.maximum(sizes[None], 1e-30)
        sparse = self._sparse(residuals, shrinkage * allowance)

        weights = split.weights
        if self.trim:
            weights = (sizes <= jnp.maximum(lam, jnp.median(sizes))).astype(weights.dtype)
        spread = jnp.maximum(cells.values.var(0).mean(), _SMALLEST_LAMBDA**2)
        diagnostics = {
            "lambda": lam,
            "movement": jnp.sqrt(jnp.square(restored - split.restored).mean() / spread),
            "nonzero": jnp.mean(sparse != 0, dtype=jnp.float32),
        }
        return Split(cells.values - sparse, restored, weights), shrinkage, diagnostics

    def decompose(self, params: PyTree, cells: Cells) -> Decomposition:
        """The alternation on any rows, from S = 0, with the network held fixed."""
        shape = cells.values.shape
        flat = jax.tree.map(reconstruction.flattened, cells)

        def refine(sparse: Array) -> Decomposition:
            code, output = self._apply(params, flat.values - sparse)
            restored = self._expected(output)
            residuals = reconstruction.residuals(restored, flat)
            shrinkage = params["shrinkage"] * self._allowance(params, restored)
            return Decomposition(self._sparse(residuals, shrinkage), restored, code)

        sparse = jnp.zeros_like(flat.values)
        if self.penalty != "row":  # One pass settles whether a whole row belongs in S.
            sparse = jax.lax.fori_loop(1, self.passes, lambda _, s: refine(s).sparse, sparse)
        sparse, restored, code = refine(sparse)
        return Decomposition(sparse.reshape(shape), restored.reshape(shape), code)

    def score(self, params: PyTree, cells: Cells) -> Float[Array, " n"]:
        """The norm of each row's residual before shrinking."""
        restored = self.decompose(params, cells).restored
        norms = jnp.sqrt(reconstruction.squared_error(restored, cells) + 1e-12)
        return norms / self._allowance(params, reconstruction.flattened(restored))[:, 0]

    def attribute(self, params: PyTree, cells: Cells) -> Attribution:
        restored = self.decompose(params, cells).restored
        return Attribution(jnp.square(reconstruction.residuals(restored, cells)), restored)

    def codes(self, params: PyTree, cells: Cells) -> Float[Array, "n code"]:
        return required_code(self.decompose(params, cells).code)

    def _apply(self, params: PyTree, rows: Float[Array, "n d"]) -> tuple[Any, Any]:
        code, output = self.network.apply(params["network"], rows)
        return code, output if self.own else output + params["offset"]

    def _expected(self, output: Array) -> Array:
        return jax.nn.sigmoid(output) if self.pixels and not self.own else output

    def _allowance(self, params: PyTree, restored: Float[Array, "n d"]) -> Float[Array, "#n 1"]:
        """The factor on each row's lambda. A faint image has a small residual even if it is odd."""
        if not self.relative:
            return jnp.ones((1, 1), restored.dtype)
        return (
            restored.var(1, keepdims=True) / params["contrast"] ** 2 + self.least_contrast
        ) ** 0.25

    def _sparse(self, residuals: Float[Array, "n d"], shrinkage: Array) -> Float[Array, "n d"]:
        if self.penalty == "cell":
            return prox_l1(residuals, shrinkage)
        if self.penalty == "row":
            return prox_l21(residuals, shrinkage, axis=1)
        return residuals * shrinkage

    def _sizes(self, residuals: Float[Array, "n d"]) -> Array:
        """Each row's norm under the row penalty, and otherwise each column's root mean square."""
        squares = jnp.square(residuals)
        return jnp.sqrt(squares.sum(1) if self.penalty == "row" else squares.mean(0))

    def _automatic_lambda(self, sizes: Array, width: int) -> Scalar:
        if self.penalty == "cell":
            # Most pixels are restored exactly, which leaves their median deviation at zero.
            lam = jnp.sqrt(jnp.square(sizes).mean())
        else:
            lam = robust_cut(sizes, _DEVIATIONS)
        by_image = self.pixels and self.penalty == "row"
        return jnp.maximum(lam, _GREY_LEVEL * width**0.5 if by_image else _SMALLEST_LAMBDA)


def robust_cut(sizes: Any, deviations: float) -> Any:
    """The median plus so many robust deviations. Where most sizes tie, it stays clear of them."""
    centre, spread = median_and_spread(sizes)
    return centre + deviations * spread.clip(_SMALLEST_SPREAD * centre)

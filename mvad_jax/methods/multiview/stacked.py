"""What both models share.

Views are padded to one width and stacked, so that their networks run as one. Inside a model the
views come first and the rows second, which spares every matrix product a transpose.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Key, PyTree, Scalar

from mvad_jax.methods.multiview.summary import Columns, ViewSummary, summarize
from mvad_jax.methods.template import memoized
from mvad_jax.networks import MLP, Network, initialize, noise
from mvad_jax.networks.adapters import OwnDecoder, OwnEncoder, decodes
from mvad_jax.numerics.sampling import some_of
from mvad_jax.storable import OwnCode
from mvad_jax.training import Diagnostics, Hyper, TrainStep, make_train_step, tilted

Stack = Float[Array, "views rows width"]
Row = Float[Array, "views width"]
Terms = dict[str, Float[Array, " rows"]]

# Principal components are the easiest features to learn by heart, so they get more noise.
_REDUCED_NOISE = 3.0
_SAMPLE_ROWS = 4096


class ViewBatch(NamedTuple):
    """Rows of padded features, and the views that each row has."""

    features: Float[Any, "rows views width"]
    present: Bool[Any, "rows views"]


class Comparison(NamedTuple):
    """Every view decoded from every view's code, with the noise off. `[v, u]` is `v` from `u`."""

    codes: Float[Array, "views code"]
    losses: Float[Array, "views views"]
    decoded: Float[Array, "views views width"]


class ViewModel(Protocol):
    """A hashable description of a model. Only `params["networks"]` is trained."""

    def init(self, rng: np.random.Generator, rows: ViewBatch, layout: PyTree) -> PyTree:
        """Parameters for the views that `layout` describes."""

    def terms(self, params: PyTree, key: Key[Array, ""], batch: ViewBatch, hyper: Hyper) -> Terms:
        """Each row's loss terms. The term `name` is weighted by `hyper["name_weight"]`."""

    def compare(self, params: PyTree, features: Row, hyper: Hyper) -> Comparison:
        """What each of one row's views says about the others."""


@dataclasses.dataclass(frozen=True)
class ViewNetworks:
    """An encoder and a mirrored decoder for each view, stacked on a first axis."""

    hidden: tuple[int, ...]
    """The encoder's widths, ending with the code."""
    heads: int
    """How many vectors of the code's size the encoder gives."""
    decoder_heads: int
    """How many of them the decoder takes."""
    outputs: int
    own: OwnCode | None = None
    """A user's module, of which each view gets a copy to encode with and perhaps one to decode."""

    @property
    def _encoder(self) -> MLP | Network:
        size = self.heads * self.hidden[-1]
        return (
            Network(OwnEncoder(self.own.value, size))
            if self.own
            else MLP((*self.hidden[:-1], size))
        )

    @property
    def _decoder(self) -> MLP | Network:
        if self.own and decodes(self.own.value):
            return Network(OwnDecoder(self.own.value, (self.outputs,)))
        return MLP((*self.hidden[-2::-1], self.outputs))

    def init(self, rng: np.random.Generator, views: int, width: int) -> PyTree:
        features = np.zeros((1, width), np.float32)
        code = np.zeros((1, self.decoder_heads * self.hidden[-1]), np.float32)
        return {
            "encoder": initialize(rng, self._encoder, features, members=views),
            "decoder": initialize(rng, self._decoder, code, members=views),
        }

    def encode(self, networks: PyTree, features: Stack) -> Float[Array, "views rows heads code"]:
        codes: Any = jax.vmap(self._encoder.apply)(networks["encoder"], features)
        return codes.reshape(*features.shape[:2], self.heads, self.hidden[-1])

    def decode(
        self, networks: PyTree, codes: Float[Array, "views n rows code"]
    ) -> Float[Array, "views n rows outputs"]:
        flat = codes.reshape(len(codes), -1, codes.shape[-1])
        outputs: Any = jax.vmap(self._decoder.apply)(networks["decoder"], flat)
        return outputs.reshape(*codes.shape[:3], -1)


def sample_rows(rng: np.random.Generator, usable: np.ndarray) -> np.ndarray:
    """Enough of the usable rows to measure quantiles on, in random order."""
    return some_of(rng, np.flatnonzero(usable), _SAMPLE_ROWS)


def stack_views(
    summaries: Sequence[ViewSummary], views: Sequence[Columns]
) -> Float[Any, "... views width"]:
    """The views' features, padded with zeros to the widest."""
    xp = views[0].__array_namespace__()
    width = max(summary.width for summary in summaries)
    rows = [(0, 0)] * (views[0].ndim - 1)
    padded = [
        xp.pad(summarize(summary, view), [*rows, (0, width - summary.width)])
        for summary, view in zip(summaries, views, strict=True)
    ]
    return xp.stack(padded, axis=-2)


def describe_layout(summaries: Sequence[ViewSummary], balanced: bool) -> dict[str, np.ndarray]:
    """Each padded feature's weight in its view's loss, and its share of the input noise."""
    widths = np.array([[summary.width] for summary in summaries])
    real = np.arange(widths.max()) < widths
    noisiness = [[1.0 if s.projection is None else _REDUCED_NOISE] for s in summaries]
    return {
        "weights": (real / widths if balanced else real).astype(np.float32),
        "noise": (real * noisiness).astype(np.float32),
    }


def corrupted(params: PyTree, key: Key[Array, ""], features: Stack, hyper: Hyper) -> Stack:
    """`features` with the training noise added."""
    scale = hyper["input_noise"] * params["layout"]["noise"][:, None]
    return features + scale * noise.normal(key, features.shape)


def by_view(
    params: PyTree, losses: Float[Array, "views n rows width"]
) -> Float[Array, "views n rows"]:
    """Each view's weighted sum of its features' losses."""
    return jnp.sum(losses * params["layout"]["weights"][:, None, None], axis=-1)


def to_every_view(codes: Float[Array, "views rows code"]) -> Float[Array, "views views rows code"]:
    """All the codes, once for each decoder."""
    return jnp.broadcast_to(codes[None], (len(codes), *codes.shape))


def unit_length(codes: Float[Array, "... code"]) -> Float[Array, "... code"]:
    """Codes on the unit sphere. Zero stays zero, with a finite gradient."""
    return codes * jax.lax.rsqrt(jnp.sum(codes**2, axis=-1, keepdims=True) + 1e-6)


@memoized
def train_step(model: ViewModel, aggregate: Callable[..., Scalar]) -> TrainStep:
    """A step on the weighted sum of the model's terms. Its diagnostics hold each term's mean."""

    def loss(
        params: PyTree, key: Key[Array, ""], batch: ViewBatch, hyper: Hyper
    ) -> tuple[Scalar, Diagnostics]:
        terms = model.terms(params, key, batch, hyper)
        total = sum(hyper[f"{name}_weight"] * term for name, term in terms.items())
        # Per view, or an aggregation would take a row with a gap for an easy one.
        losses = total / jnp.maximum(batch.present.sum(1), 1) + hyper["loss_floor"]
        return tilted(aggregate, hyper)(losses), jax.tree.map(jnp.mean, terms)

    return make_train_step(loss, optax.adam, part="networks")

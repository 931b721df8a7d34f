"""SPADE: a predictor trained on a few labels and on the pseudo-labels of one-class members."""

import dataclasses
import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, Key, PyTree, Scalar

from mvad_jax.compiling import bounded_jit
from mvad_jax.methods.one_class import OneClass
from mvad_jax.methods.one_class.preparation import Preparation
from mvad_jax.methods.refinement.cuts import summary_rows
from mvad_jax.methods.refinement.ensemble import fit_members
from mvad_jax.methods.refinement.pseudo_labels import (
    ANOMALY,
    UNLABELLED,
    Groups,
    partial_cuts,
    pseudo_label,
)
from mvad_jax.methods.template import Attribution, Cells, memoized
from mvad_jax.networks import MLP, ConvDecoder, ConvEncoder, Network, initialize, noise
from mvad_jax.networks.adapters import OwnDecoder, OwnEncoder, decodes
from mvad_jax.numerics.blocks import map_rows
from mvad_jax.numerics.sampling import at_most
from mvad_jax.storable import OwnCode, storable
from mvad_jax.training import Diagnostics, Hyper, TrainStep, make_train_step

MEMBER_VIEWS = ("inputs", "code", "both")

_BLOCK_ROWS = 256
_MEMBER_ROWS = 50_000


class Verdict(NamedTuple):
    """What the members make of the unlabelled rows."""

    pseudo_labels: Int[Array, " unlabelled"]
    cuts: Float[Array, "members 2"]
    """Each member's lower and upper cut."""
    members: PyTree
    logits: Float[Array, " unlabelled"]
    """What the predictor makes of the same rows."""


@storable
class SpadeParams(NamedTuple):
    """The arrays that scoring needs. The last three have an entry for each part of the score."""

    preparation: Preparation
    network: PyTree
    members: PyTree
    centres: Float[Array, " 2"]
    spreads: Float[Array, " 2"]
    weights: Float[Array, " 2"]


class SpadeNetwork(nn.Module):
    """The encoder h, the predictor q and the reconstruction head g, for rows of `shape`."""

    hidden: tuple[int, ...]
    shape: tuple[int, ...]
    channels: tuple[int, ...]
    own: nn.Module | None = None

    @nn.compact
    def __call__(self, x: Array) -> tuple[Array, Array, Array]:
        """The code, the logit of being an anomaly, and the reconstruction."""
        encoder: nn.Module
        decoder: nn.Module
        if len(self.shape) == 1:
            encoder = MLP(self.hidden, name="encoder")
            decoder = MLP((*self.hidden[-2::-1], *self.shape), name="decoder")
        else:
            encoder = ConvEncoder(self.channels, self.hidden[-1], name="encoder")
            decoder = ConvDecoder(self.channels, self.shape, name="decoder")
        if self.own is None:
            rebuilt = decoder(code := encoder(x))
        else:
            code = OwnEncoder(self.own, self.hidden[-1])(x.reshape(-1, *self.shape))
            decoder = OwnDecoder(self.own, self.shape) if decodes(self.own) else decoder
            rebuilt = decoder(code).reshape(x.shape)
            code = code.reshape(*x.shape[: -len(self.shape)], -1)
        return code, nn.Dense(1, name="predictor")(nn.relu(code))[..., 0], rebuilt


@storable
@dataclasses.dataclass(frozen=True)
class SelfTraining:
    """The members see the prepared "inputs", the encoder's "code", or "both" side by side."""

    hidden: tuple[int, ...]
    shape: tuple[int, ...]
    classifier: OneClass
    members: int
    members_see: str
    channels: tuple[int, ...] = (16, 32)
    own: OwnCode | None = None

    @property
    def network(self) -> SpadeNetwork | Network:
        if self.own is not None:
            return Network(SpadeNetwork(self.hidden, self.shape, self.channels, self.own.value))
        return SpadeNetwork(self.hidden, self.shape, self.channels)

    def init(self, rng: np.random.Generator, rows: np.ndarray) -> PyTree:
        return initialize(rng, self.network, rows[0])

    @memoized
    def train_step(self) -> TrainStep:
        """Needs the hyper values learning_rate, alpha, beta and anomaly_weight."""
        return make_train_step(self.loss, optax.adam)

    def loss(
        self, params: PyTree, key: Key[Array, ""], batch: Groups, hyper: Hyper
    ) -> tuple[Scalar, Diagnostics]:
        """Each group of the batch is a pair: rows, and their labels or pseudo-labels."""
        present = [group for group in batch if group is not None]
        rows, labels = (jnp.concatenate(parts) for parts in zip(*present, strict=True))
        _, logits, rebuilt = self._outputs(params, rows)
        errors = optax.sigmoid_binary_cross_entropy(logits, labels == ANOMALY)
        errors = jnp.where(labels == UNLABELLED, 0, errors)
        sizes = [0 if group is None else len(group[1]) for group in batch]
        parts = jnp.split(errors, np.cumsum(sizes)[:-1])
        mean = Groups(*(part.sum() / max(len(part), 1) for part in parts))
        share = hyper["anomaly_weight"]
        terms = {
            "labelled": share * mean.anomalous + (1 - share) * mean.normal,
            "pseudo_labelled": mean.unlabelled,
            "reconstruction": jnp.mean((rebuilt - rows) ** 2),
        }
        extra = hyper["alpha"] * terms["pseudo_labelled"] + hyper["beta"] * terms["reconstruction"]
        return terms["labelled"] + extra, terms

    @functools.partial(bounded_jit, static_argnames=("self", "counts"))
    def judge(
        self,
        key: Key[Array, ""],
        network: PyTree,
        rows: Array,
        counts: Groups,
        weights: Float[Array, " unlabelled"],
        most_anomalous: float,
    ) -> Verdict:
        """Fit members on the normal rows and parts of the weighted unlabelled ones, and vote.

        `rows` holds the groups one after the other, `counts` rows of each.
        """
        view = functools.partial(self._member_view, network)
        groups = Groups.split(rows, counts)
        sample, weights = at_most(
            noise.fold(key, self.members + 1), groups.unlabelled, weights, _MEMBER_ROWS
        )
        normal = jax.tree.map(lambda group: group[summary_rows(len(group))], groups.normal)
        own, shared = jax.tree.map(lambda g: map_rows(view, g, _BLOCK_ROWS), (sample, normal))
        members, _ = fit_members(self.classifier, self.members, key, own, weights, shared)

        def opinions(row: Array) -> Array:
            logit = self._outputs(network, row)[1]
            return jnp.append(self._member_scores(network, members, row), logit)

        found = map_rows(opinions, rows, _BLOCK_ROWS)
        scores, logits = Groups.split(found[:, :-1], counts), Groups.split(found[:, -1], counts)
        cuts = jax.vmap(partial_cuts, 1)(scores)
        labels = pseudo_label(scores.unlabelled.T, cuts, most_anomalous)
        return Verdict(labels, jnp.sinh(cuts), members, logits.unlabelled)

    def parts(self, trained: tuple[PyTree, PyTree], rows: Array) -> Float[Array, "n 2"]:
        """For each row, the logit of the trained network and the members' mean score."""
        network, members = trained
        distant = jax.vmap(functools.partial(self._member_scores, network, members))(rows).mean(1)
        return jnp.stack([self._outputs(network, rows)[1], distant], 1)

    def score(self, params: SpadeParams, cells: Cells) -> Float[Array, " n"]:
        """A soft maximum: high for a row like the known anomalies, or unlike the normal rows."""
        parts = self.parts((params.network, params.members), params.preparation.rows(cells))
        deviations = (parts - params.centres[None]) / params.spreads[None]
        return jax.nn.logsumexp(deviations + jnp.log(params.weights)[None], 1)

    def codes(self, params: SpadeParams, cells: Cells) -> Float[Array, "n code"]:
        return self._outputs(params.network, params.preparation.rows(cells))[0]

    def attribute(self, params: SpadeParams, cells: Cells) -> Attribution:
        return params.preparation.attribute(functools.partial(self.score, params), cells)

    def _outputs(self, network: PyTree, x: Array) -> Any:
        return self.network.apply(network, x)

    def _member_scores(self, network: PyTree, members: PyTree, row: Array) -> Array:
        """On a log-like scale, where a few far rows do not decide a Wasserstein distance."""
        view = self._member_view(network, row)
        return jnp.arcsinh(jax.vmap(self.classifier.score, (0, None))(members, view))

    def _member_view(self, network: PyTree, row: Array) -> Float[Array, " features"]:
        inputs, code = row.ravel(), self._outputs(network, row)[0]
        views = {"inputs": [inputs], "code": [code], "both": [inputs, code]}
        return jnp.concatenate(views[self.members_see])

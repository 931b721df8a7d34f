"""GOAD: tell which random projection a row went through (Bergman and Hoshen 2020)."""

import dataclasses
import math
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Key, PyTree, Scalar

from mvad_jax.methods.one_class.interface import Row, Rows, Weights
from mvad_jax.networks import MLP, noise
from mvad_jax.numerics.linear import exact_dot
from mvad_jax.numerics.sampling import at_most, draw
from mvad_jax.storable import storable
from mvad_jax.training import Diagnostics, Hyper, make_train_step

_CENTRE_ROWS = 2048
# Without offsets, all projections of a central row look alike; large ones make the task trivial.
_OFFSET_SCALE = 0.5
# Below these log-odds of a wrong answer, log(softplus(odds)) equals the odds in float32.
_CERTAIN = -15.0


@storable
class ProjectionFit(NamedTuple):
    """The trained network, and where each projection of the normal rows lands."""

    params: PyTree
    centres: Float[Array, "m width"]


@storable
@dataclasses.dataclass(frozen=True)
class ProjectionTask:
    """A one-class classifier, and also a pretext task that learns a representation of a table."""

    projections: int = 32
    projection_size: int = 32
    hidden: tuple[int, ...] = (32, 8)
    triplet_weight: float = 0.1
    margin: float = 1.0
    steps: int = 300
    batch_size: int = 64
    learning_rate: float = 3e-3

    def init(self, key: Key[Array, ""], example: Row) -> PyTree:
        """Fixed affine projections, and the first weights of the network and its classifier."""
        keys, size = noise.split(key, 4), (self.projections, self.projection_size)
        return {
            "matrices": noise.normal(keys[0], (len(example), *size)) / math.sqrt(len(example)),
            "offsets": _OFFSET_SCALE * noise.normal(keys[1], size),
            "network": self._network.init(keys[2], jnp.zeros(size)),
            "head": self._head.init(keys[3], jnp.zeros(self.hidden[-1])),
        }

    def embed(self, params: PyTree, row: Row) -> Float[Array, "m width"]:
        """The network's output for each projection of `row`."""
        matrices, offsets = jax.lax.stop_gradient((params["matrices"], params["offsets"]))
        projected = jnp.tensordot(row, matrices, 1) + offsets
        return self._network.apply(params["network"], projected)  # type: ignore[return-value]

    def features(self, params: PyTree, row: Row) -> Float[Array, " features"]:
        """The learnt representation: the embeddings of all projections, side by side."""
        return self.embed(params, row).ravel()

    def loss(
        self, params: PyTree, key: Key[Array, ""], batch: Rows, hyper: Hyper
    ) -> tuple[Scalar, Diagnostics]:
        """Cross-entropy of naming the projection, plus the centre-triplet loss."""
        embeddings = jax.vmap(self.embed, (None, 0))(params, batch)
        logits: Any = self._head.apply(params["head"], nn.leaky_relu(embeddings))
        naming = -jnp.diagonal(jax.nn.log_softmax(logits), axis1=1, axis2=2).mean()
        triplets = jax.vmap(centre_triplet, (0, None, None))
        triplet = triplets(embeddings, embeddings.mean(0), self.margin).mean()
        return naming + self.triplet_weight * triplet, {"naming": naming, "triplet": triplet}

    def centred(
        self, key: Key[Array, ""], params: PyTree, rows: Rows, weights: Weights
    ) -> ProjectionFit:
        """Complete trained `params` with the centres of the weighted rows."""
        rows, weights = at_most(key, rows, weights, _CENTRE_ROWS)
        embeddings = jax.vmap(self.embed, (None, 0))(params, rows)
        return ProjectionFit(
            params, jnp.tensordot(weights / (weights.sum() + 1e-30), embeddings, 1)
        )

    def fit(self, key: Key[Array, ""], rows: Rows, weights: Weights) -> ProjectionFit:
        keys = noise.split(key, 4)
        step = make_train_step(self.loss, optax.adam)
        state = step.init(keys[0], self.init(keys[1], rows[0]), learning_rate=self.learning_rate)
        batches = draw(keys[2], weights, (self.steps, self.batch_size))
        state, _ = jax.lax.scan(lambda state, batch: step(state, rows[batch]), state, batches)
        return self.centred(keys[3], state.params, rows, weights)

    def score(self, params: ProjectionFit, row: Row) -> Scalar:
        """The log of minus the summed log-probability of the right projections.

        Probabilities come from the distances to the centres. Most are so near 1 that, without the
        outer logarithm, nearly all normal rows would tie at 0.
        """
        own, others = _own_and_others(self.embed(params.params, row), params.centres)
        odds = own + jax.nn.logsumexp(-others, 1)
        unsure = jnp.log(jax.nn.softplus(jnp.maximum(odds, _CERTAIN)))
        return jax.nn.logsumexp(jnp.where(odds > _CERTAIN, unsure, odds))

    @property
    def _network(self) -> nn.Module:
        return MLP(self.hidden, nn.leaky_relu)

    @property
    def _head(self) -> nn.Module:
        return nn.Dense(self.projections)


def centre_triplet(
    embeddings: Float[Array, "m width"], centres: Float[Array, "m width"], margin: float
) -> Float[Array, " m"]:
    """How far each embedding is from being `margin` nearer its own centre than any other."""
    own, others = _own_and_others(embeddings, centres)
    return nn.relu(own + margin - others.min(1))


def _own_and_others(embeddings: Array, centres: Array) -> tuple[Array, Array]:
    """Squared distances to each embedding's own centre, and to the rest with its own masked."""
    lengths = jnp.sum(embeddings**2, 1)[:, None] + jnp.sum(centres**2, 1)[None]
    distances = lengths - 2 * exact_dot(embeddings, centres.T)
    own = jnp.sum((embeddings - centres) ** 2, 1)
    return own, jnp.where(jnp.eye(len(centres), dtype=bool), jnp.inf, distances)

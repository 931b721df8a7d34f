"""The encoder and decoder that all variational autoencoders share."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from mvad_jax.networks.adapters import OwnDecoder, OwnEncoder, decodes
from mvad_jax.networks.convolutional import ConvDecoder, ConvEncoder
from mvad_jax.networks.dense import MLP

_LOG_VARIANCE_BOUND = 10.0
# A new posterior starts close to the prior, so the first KL gradients do not swamp Adam's scale.
_POSTERIOR_GAIN = 0.1


class VariationalNetwork(nn.Module):
    """Examples of `shape` to a Gaussian over codes and back, given a one-hot condition.

    `hidden` lists the encoder's dense widths, ending with the code. `channels`, if not empty, puts
    convolutions before them. The condition enters after `embed`, the costliest part of the
    encoder, so that trying every condition on an example repeats little work.
    """

    shape: tuple[int, ...]
    hidden: tuple[int, ...]
    channels: tuple[int, ...] = ()
    own: nn.Module | None = None
    """A user's module, in place of the encoder's hidden layers and perhaps of the decoder."""

    def setup(self) -> None:
        first, *others = widths = (*self.hidden[:-1], 2 * self.hidden[-1])
        if self.own is None:
            self.stem = ConvEncoder(self.channels, first) if self.channels else nn.Dense(first)
        else:
            first, others = widths[-1], []
            self.own_stem = OwnEncoder(self.own, first)
            self.own_head = OwnDecoder(self.own, self.shape)
        self.stem_condition = nn.Dense(first, use_bias=False)
        self.encoder = MLP(tuple(others)) if others else None
        self.decoder = [nn.Dense(width) for width in widths[-2::-1]]
        self.head = (
            ConvDecoder(self.channels, self.shape)
            if self.channels
            else nn.Dense(math.prod(self.shape))
        )

    def embed(self, x: Float[Array, "n ..."]) -> Float[Array, "n width"]:
        """The part of encoding that does not depend on the condition."""
        if self.own is not None:
            return self.own_stem(x)
        return self.stem(x if self.channels else x.reshape(x.shape[0], -1))

    def posterior(
        self, embedded: Float[Array, "n width"], condition: Float[Array, "n conditions"]
    ) -> tuple[Float[Array, "n code"], Float[Array, "n code"]]:
        """The mean and log variance of each code."""
        x = embedded + self.stem_condition(condition)
        x = x if self.encoder is None else self.encoder(nn.relu(x))
        mean, log_variance = jnp.split(x * _POSTERIOR_GAIN, 2, axis=1)
        return mean, _LOG_VARIANCE_BOUND * jnp.tanh(log_variance / _LOG_VARIANCE_BOUND)

    def decode(
        self, code: Float[Array, "n code"], condition: Float[Array, "n conditions"]
    ) -> Float[Array, "n ..."]:
        """The likelihood's parameter for each cell. Every hidden layer is told the condition."""
        if decodes(self.own):
            return self.own_head(jnp.hstack([code, condition]) if condition.shape[1] > 1 else code)
        x = code if self.decoder else jnp.hstack([code, condition])
        for layer in self.decoder:
            x = nn.relu(layer(jnp.hstack([x, condition])))
        return self.head(x).reshape(-1, *self.shape)

    def __call__(
        self, x: Float[Array, "n ..."], condition: Float[Array, "n conditions"]
    ) -> Float[Array, "n ..."]:
        return self.decode(self.posterior(self.embed(x), condition)[0], condition)

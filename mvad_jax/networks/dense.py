"""Fully connected networks."""

from collections.abc import Callable

import flax.linen as nn
from jaxtyping import Array, Float


class MLP(nn.Module):
    """Dense layers of the given widths, with an activation after all but the last."""

    widths: tuple[int, ...]
    activation: Callable[[Array], Array] = nn.relu

    @nn.compact
    def __call__(self, x: Float[Array, "... d"]) -> Float[Array, "... out"]:
        for width in self.widths[:-1]:
            x = self.activation(nn.Dense(width)(x))
        return nn.Dense(self.widths[-1])(x)


class Autoencoder(nn.Module):
    """An encoder of widths `hidden`, ending with the code, and a decoder that mirrors it."""

    hidden: tuple[int, ...]
    activation: Callable[[Array], Array] = nn.relu

    def setup(self) -> None:
        self.encoder = MLP(self.hidden, self.activation)

    def encode(self, x: Float[Array, "... d"]) -> Float[Array, "... code"]:
        return self.activation(self.encoder(x))

    @nn.compact
    def __call__(self, x: Float[Array, "... d"]) -> Float[Array, "... d"]:
        decoder = MLP((*self.hidden[-2::-1], x.shape[-1]), self.activation, name="decoder")
        return decoder(self.encode(x))

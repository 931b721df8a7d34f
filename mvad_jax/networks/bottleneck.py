"""Plain autoencoders that also return their code."""

import itertools

import flax.linen as nn
from jaxtyping import Array, Float

from mvad_jax.networks.dense import MLP


class Bottleneck(nn.Module):
    """A ReLU encoder of widths `hidden`, a linear code, and a decoder that mirrors it."""

    hidden: tuple[int, ...]

    @nn.compact
    def __call__(
        self, x: Float[Array, "n d"]
    ) -> tuple[Float[Array, "n code"], Float[Array, "n d"]]:
        code = MLP(self.hidden, name="encoder")(x)
        return code, MLP((*self.hidden[-2::-1], x.shape[-1]), name="decoder")(code)


class TiedBottleneck(nn.Module):
    """Sigmoid layers of widths `hidden`, decoded by the same matrices transposed."""

    hidden: tuple[int, ...]

    @nn.compact
    def __call__(
        self, x: Float[Array, "n d"]
    ) -> tuple[Float[Array, "n code"], Float[Array, "n d"]]:
        shapes = itertools.pairwise((x.shape[-1], *self.hidden))
        layers = [_TiedLayer(*shape, name=f"layer_{at}") for at, shape in enumerate(shapes)]
        for layer in layers:
            x = nn.sigmoid(layer.forward(x))
        code = x
        for layer in layers[:0:-1]:
            x = nn.sigmoid(layer.backward(x))
        return code, layers[0].backward(x)


class _TiedLayer(nn.Module):
    inputs: int
    outputs: int

    def setup(self) -> None:
        shape = (self.inputs, self.outputs)
        self.kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        self.bias = self.param("bias", nn.initializers.zeros, (self.outputs,))
        self.decoder_bias = self.param("decoder_bias", nn.initializers.zeros, (self.inputs,))

    def forward(self, x: Float[Array, "n inputs"]) -> Float[Array, "n outputs"]:
        return x @ self.kernel + self.bias[None]

    def backward(self, x: Float[Array, "n outputs"]) -> Float[Array, "n inputs"]:
        return x @ self.kernel.T + self.decoder_bias[None]

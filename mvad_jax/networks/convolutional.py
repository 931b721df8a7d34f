"""Small convolutional networks for images."""

import math

import flax.linen as nn
from jaxtyping import Array, Float


class ConvEncoder(nn.Module):
    """Convolutions that each halve the image, then one dense layer."""

    channels: tuple[int, ...]
    features: int

    @nn.compact
    def __call__(self, x: Float[Array, "... h w c"]) -> Float[Array, "... features"]:
        for channels in self.channels:
            x = nn.relu(nn.Conv(channels, (3, 3), strides=2)(x))
        return nn.Dense(self.features)(x.reshape(*x.shape[:-3], -1))


class ConvDecoder(nn.Module):
    """The mirror of a `ConvEncoder` with the same `channels`, ending in an image of `shape`."""

    channels: tuple[int, ...]
    shape: tuple[int, int, int]

    @nn.compact
    def __call__(self, code: Float[Array, "... features"]) -> Float[Array, "... h w c"]:
        height, width, colours = self.shape
        shrink = 2 ** len(self.channels)
        seed = (math.ceil(height / shrink), math.ceil(width / shrink), self.channels[-1])
        x = nn.Dense(math.prod(seed))(code).reshape(*code.shape[:-1], *seed)
        for channels in (*self.channels[-2::-1], colours):
            x = nn.ConvTranspose(channels, (4, 4), strides=(2, 2))(nn.relu(x))
        return x[..., :height, :width, :]

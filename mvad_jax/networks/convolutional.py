"""Small convolutional networks for images.

Each layer is a 4 by 4 convolution of stride 2, or its transpose. On a CPU it is written as one
matrix product, because XLA's own convolutions are several times slower inside a loop there.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_CORNERS = (np.s_[:, :-1, :-1], np.s_[:, :-1, 1:], np.s_[:, 1:, :-1], np.s_[:, 1:, 1:])


class Halve(nn.Module):
    """A 4 by 4 convolution with stride 2 and padding 1. An odd side is rounded up."""

    channels: int

    @nn.compact
    def __call__(self, x: Float[Array, "n h w c"]) -> Float[Array, "n half_h half_w channels"]:
        count, height, width, channels = x.shape
        x = jnp.pad(x, ((0, 0), (1, 1 + height % 2), (1, 1 + width % 2), (0, 0)))
        rows, columns = x.shape[1] // 2, x.shape[2] // 2
        blocks = x.reshape(count, rows, 2, columns, 2 * channels).swapaxes(2, 3)
        return _TwoByTwo(self.channels)(blocks.reshape(count, rows, columns, 4 * channels))


class Double(nn.Module):
    """The transposed convolution that undoes the shape change of `Halve`."""

    channels: int

    @nn.compact
    def __call__(self, x: Float[Array, "n h w c"]) -> Float[Array, "n twice_h twice_w channels"]:
        blocks = _TwoByTwo(4 * self.channels)(jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))))
        count, rows, columns, _ = blocks.shape
        blocks = blocks.reshape(count, rows, columns, 2, -1)
        image = blocks.swapaxes(2, 3).reshape(count, 2 * rows, 2 * columns, self.channels)
        return image[:, 1:-1, 1:-1]


class ConvEncoder(nn.Module):
    """Convolutions that each halve the image, then one dense layer."""

    channels: tuple[int, ...]
    features: int

    @nn.compact
    def __call__(self, x: Float[Array, "... h w c"]) -> Float[Array, "... features"]:
        batch, x = x.shape[:-3], x.reshape(-1, *x.shape[-3:])
        for channels in self.channels:
            x = nn.relu(Halve(channels)(x))
        return nn.Dense(self.features)(x.reshape(*batch, -1))


class ConvDecoder(nn.Module):
    """The mirror of a `ConvEncoder` with the same `channels`, ending in an image of `shape`."""

    channels: tuple[int, ...]
    shape: tuple[int, ...]

    @nn.compact
    def __call__(self, code: Float[Array, "... features"]) -> Float[Array, "... h w c"]:
        height, width, colours = self.shape
        shrink = 2 ** len(self.channels)
        seed = (math.ceil(height / shrink), math.ceil(width / shrink), self.channels[-1])
        x = nn.Dense(math.prod(seed))(code).reshape(-1, *seed)
        for channels in (*self.channels[-2::-1], colours):
            x = Double(channels)(nn.relu(x))
        return x[:, :height, :width].reshape(*code.shape[:-1], *self.shape)


class _TwoByTwo(nn.Module):
    """A 2 by 2 convolution. A CPU shifts whichever is smaller, its input or its output."""

    features: int

    @nn.compact
    def __call__(self, x: Float[Array, "n h w c"]) -> Float[Array, "n fewer_h fewer_w features"]:
        shape = (len(_CORNERS), x.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        if jax.default_backend() != "cpu":
            square, layout = kernel.reshape(2, 2, *shape[1:]), ("NHWC", "HWIO", "NHWC")
            y = jax.lax.conv_general_dilated(x, square, (1, 1), "VALID", dimension_numbers=layout)
        elif self.features < x.shape[-1]:
            products = jnp.split(_times(x, jnp.hstack(list(kernel))), len(_CORNERS), axis=-1)
            shifted = [product[corner] for product, corner in zip(products, _CORNERS, strict=True)]
            y = sum(shifted[1:], shifted[0])
        else:
            windows = jnp.concatenate([x[corner] for corner in _CORNERS], axis=-1)
            y = _times(windows, kernel.reshape(-1, self.features))
        return y + bias[None, None, None]


def _times(x: Float[Array, "... c"], matrix: Float[Array, "c out"]) -> Float[Array, "... out"]:
    return (x.reshape(-1, x.shape[-1]) @ matrix).reshape(*x.shape[:-1], -1)

"""The vision transformer of DINOv2 (Oquab et al. 2024)."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

# ImageNet's, by which DINOv2's training images were standardised.
_PIXEL_MEAN = np.array([[[0.485, 0.456, 0.406]]], np.float32)
_PIXEL_SPREAD = np.array([[[0.229, 0.224, 0.225]]], np.float32)
_CUBIC = -0.75  # PyTorch's. `jax.image.resize` has -0.5.

_LayerNorm = functools.partial(nn.LayerNorm, epsilon=1e-6)


class VisionTransformer(nn.Module):
    """One image, from 0 to 1 and with one channel or three, to a vector for each of its patches.

    The image's sides are multiples of `patch_side`. The position embeddings were learnt on a
    square of `learnt_side` patches, and are stretched to the image's shape. The tokens are read,
    through the final normalisation, after each of the rising `blocks`, which count from 1.
    """

    width: int = 384
    heads: int = 6
    blocks: tuple[int, ...] = (12,)
    patch_side: int = 14
    learnt_side: int = 37

    @nn.compact
    def __call__(
        self, image: Float[Array, "height width channels"]
    ) -> tuple[Float[Array, "blocks width"], Float[Array, "rows columns blocks width"]]:
        """The class token and the patch tokens."""
        side, learnt, normal = self.patch_side, self.learnt_side, nn.initializers.normal(0.02)
        rows, columns = image.shape[0] // side, image.shape[1] // side
        pixels = ((image - _PIXEL_MEAN) / _PIXEL_SPREAD).reshape(rows, side, columns, side, 3)
        patches = pixels.swapaxes(1, 2).reshape(rows * columns, -1)

        positions = self.param("positions", normal, (learnt, learnt, self.width))
        stretches = cubic_resampling(learnt, rows), cubic_resampling(learnt, columns)
        positions = jnp.einsum("ri,cj,ijw->rcw", *stretches, positions).reshape(-1, self.width)
        tokens = nn.Dense(self.width, name="embedding")(patches) + positions
        tokens = jnp.concatenate([self.param("class_token", normal, (1, self.width)), tokens])

        read = []
        for at in range(max(self.blocks)):
            tokens = _Block(self.heads, name=f"block_{at}")(tokens)
            read += [tokens] * (at + 1 in self.blocks)
        tokens = _LayerNorm(name="norm")(jnp.stack(read, 1))
        return tokens[0], tokens[1:].reshape(rows, columns, len(read), self.width)


class _Block(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, tokens: Float[Array, "n width"]) -> Float[Array, "n width"]:
        count, width = tokens.shape

        def scaled(name: str, change: Array) -> Array:
            return self.param(name, nn.initializers.ones, (width,))[None] * change

        joint = nn.Dense(3 * width, name="attend")(_LayerNorm(name="attention_norm")(tokens))
        queries, keys, values = joint.reshape(count, 3, self.heads, -1).transpose(1, 2, 0, 3)
        logits = queries @ keys.mT / (width // self.heads) ** 0.5
        weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(-1, keepdims=True)))
        # Dividing after the product spares a pass over the largest array.
        attended = weights @ values / weights.sum(-1, keepdims=True)
        attended = attended.swapaxes(0, 1).reshape(count, width)
        tokens += scaled("attention_scale", nn.Dense(width, name="merge")(attended))

        hidden = nn.Dense(4 * width, name="widen")(_LayerNorm(name="mlp_norm")(tokens))
        hidden = hidden * (1 + jax.lax.erf(hidden * 0.5**0.5)) / 2
        return tokens + scaled("mlp_scale", nn.Dense(width, name="narrow")(hidden))


def cubic_resampling(old: int, new: int) -> Float[np.ndarray, "new old"]:
    """The matrix of cubic convolution (Keys 1981) along one axis, with the edges repeated."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    x = np.abs(taps - centres[:, None])
    near, far = ((_CUBIC + 2) * x - _CUBIC - 3) * x**2 + 1, _CUBIC * (((x - 5) * x + 8) * x - 4)
    chosen = np.eye(old)[taps.clip(0, old - 1).astype(int)]
    return np.einsum("nt,nto->no", np.where(x <= 1, near, far), chosen).astype(np.float32)

"""A user's module in the place of one of ours. It is always given a batch of whole examples."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from mvad_jax.networks.stateful import call


class OwnAutoencoder(nn.Module):
    """`own` on flattened examples of `shape`. It returns a reconstruction, or a code and one."""

    own: nn.Module
    shape: tuple[int, ...]

    def __call__(
        self, x: Float[Array, "... d"]
    ) -> tuple[Float[Array, "... code"] | None, Float[Array, "... d"]]:
        examples = x.reshape(-1, *self.shape)
        output = call(self.own, examples)
        code, restored = (
            output if isinstance(output, tuple) and len(output) == 2 else (None, output)
        )
        if (shape := getattr(restored, "shape", None)) != examples.shape:
            found = f"a {type(restored).__name__}" if shape is None else f"the shape {shape}"
            raise ValueError(
                "network must return a reconstruction, or (code, reconstruction): given the "
                f"shape {examples.shape}, it returned {found}"
            )
        code = None if code is None else code.reshape(*x.shape[:-1], -1).astype(x.dtype)
        return code, restored.reshape(x.shape).astype(x.dtype)


class OwnCoder(nn.Module):
    """`own` as an encoder and, if it has a method `decode`, as a decoder for `shape`."""

    own: nn.Module
    shape: tuple[int, ...]

    def setup(self) -> None:
        self.resize = nn.Dense(math.prod(self.shape))

    def encode(self, x: Float[Array, "n ..."]) -> Float[Array, "n features"]:
        """Features of any number, from its method `encode` or else from calling it."""
        features = call(self.own, x, name="encode" if _has(self.own, "encode") else "__call__")
        if getattr(features, "shape", ())[:1] != x.shape[:1]:
            raise ValueError(
                "network must encode a batch as one array, with a row for each example"
            )
        return features.reshape(x.shape[0], -1).astype(x.dtype)

    def decode(self, code: Float[Array, "n code"]) -> Float[Array, "n ..."]:
        """A linear layer follows unless the module's output already has the shape."""
        output = jnp.asarray(call(self.own, code, name="decode"), code.dtype)
        if output.shape[1:] == self.shape:
            return output
        return self.resize(output.reshape(code.shape[0], -1)).reshape(-1, *self.shape)


def decodes(module: nn.Module | None) -> bool:
    """Whether a user's module brings its own decoder."""
    return _has(module, "decode")


def _has(module: nn.Module | None, method: str) -> bool:
    return callable(getattr(type(module), method, None))

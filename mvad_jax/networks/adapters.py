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
        examples = x.reshape(math.prod(x.shape[:-1]), *self.shape)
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


class OwnEncoder(nn.Module):
    """`own`, by its method `encode` if it has one, and then a linear layer of `size` outputs."""

    own: nn.Module
    size: int

    @nn.compact
    def __call__(self, x: Float[Array, "n ..."]) -> Float[Array, "n size"]:
        features = call(self.own, x, name="encode" if _has(self.own, "encode") else "__call__")
        if getattr(features, "shape", ())[:1] != x.shape[:1]:
            raise ValueError("network must encode a batch as one array with a row for each example")
        return nn.Dense(self.size)(features.reshape(x.shape[0], -1).astype(x.dtype))


class OwnDecoder(nn.Module):
    """The method `decode` of `own`, and then a linear layer unless that already gives `shape`."""

    own: nn.Module
    shape: tuple[int, ...]

    @nn.compact
    def __call__(self, code: Float[Array, "n code"]) -> Float[Array, "n ..."]:
        output = jnp.asarray(call(self.own, code, name="decode"), code.dtype)
        if output.shape[1:] == self.shape:
            return output
        resized = nn.Dense(math.prod(self.shape))(output.reshape(code.shape[0], -1))
        return resized.reshape(code.shape[0], *self.shape)


def required_code(code: Array | None) -> Array:
    """The code that an `OwnAutoencoder` gave."""
    if code is None:
        raise ValueError("for latent codes, network must return (code, reconstruction)")
    return code


def decodes(module: nn.Module | None) -> bool:
    """Whether a user's module brings its own decoder."""
    return _has(module, "decode")


def _has(module: nn.Module | None, method: str) -> bool:
    return callable(getattr(type(module), method, None))

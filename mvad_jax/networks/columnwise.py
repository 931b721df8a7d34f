"""One small network for each column of a table, each blind to its own column."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float


class ColumnNetworks(nn.Module):
    """Predicts `outputs` numbers for each number column, and a logit for each class.

    The networks are stacked on an axis over the columns, numbers first, so that all their first
    layers are one matrix product. Each also has a linear path from its inputs, to its class logits
    or to the first of its outputs. Everything that it returns starts at zero.
    """

    width: int
    outputs: int

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "n f"],
        visible: Float[Array, "f columns"],
        owners: Float[Array, "categories classes"],
    ) -> tuple[Float[Array, "outputs n numbers"], Float[Array, "n classes"]]:
        """`visible` says which features each column may see, and `owners` which classes are its."""
        (features, columns), (categories, classes) = visible.shape, owners.shape
        numbers, width = columns - categories, self.width

        def weights(name: str, *shape: int) -> Array:
            drawn = name == "kernel"
            return self.param(name, nn.initializers.lecun_normal() if drawn else nn.zeros, shape)

        first = weights("kernel", features, columns * width) * visible.repeat(width, 1)
        hidden = nn.relu(x @ first + weights("bias", 1, columns * width))
        hidden = hidden.reshape(x.shape[0], columns, width).swapaxes(0, 1)
        hidden += nn.relu(_Stacked(width, name="second")(hidden))

        heads = hidden[:numbers] @ weights("heads", numbers, width, self.outputs)
        heads = (heads + weights("head_bias", numbers, 1, self.outputs)).transpose(2, 1, 0)
        line = x @ (weights("line", features, numbers) * visible[:, :numbers])

        by_class = owners[:, None] * weights("classes", 1, width, classes)
        joined = hidden[numbers:].swapaxes(0, 1).reshape(x.shape[0], categories * width)
        logits = joined @ by_class.reshape(categories * width, classes)
        logits += x @ (weights("class_line", features, classes) * (visible[:, numbers:] @ owners))
        heads = jnp.concatenate([heads[:1] + line[None], heads[1:]])
        return heads, logits + weights("class_bias", 1, classes)


class _Stacked(nn.Module):
    """A dense layer for each column."""

    width: int

    @nn.compact
    def __call__(self, x: Float[Array, "columns n d"]) -> Float[Array, "columns n width"]:
        columns, _, inputs = x.shape
        kernel = self.param(
            "kernel", nn.initializers.lecun_normal(), (inputs, columns * self.width)
        )
        bias = self.param("bias", nn.zeros, (columns, 1, self.width))
        return x @ kernel.reshape(inputs, columns, self.width).swapaxes(0, 1) + bias

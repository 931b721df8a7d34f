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
        numbers, width, rows = columns - categories, self.width, x.shape[0]

        def weights(name: str, *shape: int) -> Array:
            return self.param(name, _by_fan_in(features) if name == "kernel" else nn.zeros, shape)

        # Rows come last, so that the layers need no transposes between them.
        first = weights("kernel", features, columns * width).T * visible.T.repeat(width, 0)
        hidden = nn.relu(first @ x.T + weights("bias", columns * width, 1))
        hidden = hidden.reshape(columns, width, rows)
        hidden += nn.relu(_Stacked(width, name="second")(hidden))

        heads = weights("heads", numbers, self.outputs, width) @ hidden[:numbers]
        heads = (heads + weights("head_bias", numbers, self.outputs, 1)).transpose(1, 2, 0)
        line = x @ (weights("line", features, numbers) * visible[:, :numbers])

        by_class = owners[:, None] * weights("classes", 1, width, classes)
        joined = hidden[numbers:].reshape(categories * width, rows)
        logits = joined.T @ by_class.reshape(categories * width, classes)
        logits += x @ (weights("class_line", features, classes) * (visible[:, numbers:] @ owners))
        heads = jnp.concatenate([heads[:1] + line[None], heads[1:]])
        return heads, logits + weights("class_bias", 1, classes)


class _Stacked(nn.Module):
    """A dense layer for each column."""

    width: int

    @nn.compact
    def __call__(self, x: Float[Array, "columns d n"]) -> Float[Array, "columns width n"]:
        columns, inputs, _ = x.shape
        shape = inputs, columns * self.width
        kernel = self.param("kernel", _by_fan_in(inputs), shape)
        bias = self.param("bias", nn.zeros, (columns, self.width, 1))
        return kernel.T.reshape(columns, self.width, inputs) @ x + bias


def _by_fan_in(inputs: int) -> nn.initializers.Initializer:
    """LeCun's, also where there are no columns."""
    return nn.initializers.normal(max(inputs, 1) ** -0.5)

"""Half precision goes in, and the arithmetic is done in float32."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike


def widened(values: ArrayLike) -> Array:
    """The values as float32, unless they are wider already."""
    values = jnp.asarray(values)
    wide = jnp.promote_types(values.dtype, jnp.float32)
    return values if values.dtype == wide else values.astype(wide)


def narrowed(result: Array, like: ArrayLike) -> Array:
    """A result that stands in for an input, in that input's type if it is a float."""
    dtype = jnp.asarray(like).dtype
    return result.astype(dtype) if jnp.issubdtype(dtype, jnp.floating) else result

"""Features cut into bins, as the Gumbel loss needs them."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

# Above every feature, and finite so that it can be saved and differentiated.
_UNUSED_EDGE = 1e30
_CLEARANCE = 1e-4


def fit_bins(
    x: Float[np.ndarray, "n width"], count: int, binning: str = "frequency"
) -> dict[str, np.ndarray]:
    """One view's bin edges, and each bin's mean and log-frequency. Tied edges are used once."""
    shares = np.arange(1, count) / count
    if binning == "frequency":
        edges = np.quantile(x, shares, axis=0).astype(np.float32)
    else:
        edges = (x.min(0) + shares[:, None] * np.ptp(x, axis=0)).astype(np.float32)
    # An edge on a repeated value would let rounding choose the bin; one on the top value would
    # cut nothing off.
    edges += np.where(edges >= x.max(0), -_CLEARANCE, _CLEARANCE)
    edges[1:][np.diff(edges, axis=0) == 0] = _UNUSED_EDGE
    members = (x[:, None] > edges).sum(1)[:, None] == np.arange(count)[:, None]
    sizes = members.sum(0)
    tables = {
        "edges": edges,
        "means": (members * x[:, None]).sum(0) / np.maximum(sizes, 1),
        "log_prior": np.log((sizes + 0.5) / (len(x) + count / 2)),
    }
    return {name: table.astype(np.float32) for name, table in tables.items()}


def assign_bins(bins: PyTree, features: Float[Array, "rows width"]) -> Int[Array, "rows width"]:
    """The bin of each of one view's features."""
    return jnp.sum(features[None] > bins["edges"][:, None], axis=0)

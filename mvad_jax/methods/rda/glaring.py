"""The rows that sit out RDA's first round.

Their errors would be most of the loss, so the network would learn them before anything else, and
they would never be trimmed.
"""

import numpy as np
from jaxtyping import Bool, Float

from mvad_jax.methods.rda.model import robust_cut

_REFERENCE_ROWS = 200
_BLOCK_CELLS = 2**20
_RARE = 0.1
_TIMES_AS_FAR = 2.0
_DEVIATIONS = 8.0


def glaring_rows(rows: Float[np.ndarray, "n d"]) -> Bool[np.ndarray, " n"]:
    """The few rows that lie far from the median row, and far from any sizeable group as well."""
    others = rows[np.linspace(0, len(rows) - 1, min(len(rows), _REFERENCE_ROWS), dtype=int)]
    centre = np.median(others, 0)
    others = others - centre
    sizes = np.square(others).sum(1)
    nearest = min(int(_RARE * len(others)) + 1, len(others) - 1)

    def distances(block: np.ndarray) -> np.ndarray:
        own = np.square(block).sum(1)
        apart = np.partition(sizes - 2 * block @ others.T, nearest)[:, nearest] + own
        return np.sqrt([own, np.where(apart > 1e-4 * own, apart, 0)])  # Less is only rounding.

    blocks = np.array_split(rows, rows.size // _BLOCK_CELLS + 1)
    from_centre, from_group = np.hstack([distances(block - centre) for block in blocks])
    glaring = from_centre > _TIMES_AS_FAR * np.median(from_centre)
    glaring &= from_group > robust_cut(from_group, _DEVIATIONS)
    return glaring & (glaring.mean() <= _RARE)  # More of them are small classes, to be learnt.

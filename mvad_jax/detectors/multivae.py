"""The MultiVAE detector."""

import dataclasses

from mvad_jax.detectors.multiview import MultiViewDetector
from mvad_jax.detectors.settings import NON_NEGATIVE, setting
from mvad_jax.methods.multiview.multivae import MultiVAEModel
from mvad_jax.storable import storable


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class MultiVAE(MultiViewDetector):
    """Variational autoencoders that learn from normal rows to generate each view from the others.

    It has the settings of `MultiViewDetector`, and this one.

    Args:
        kl_weight: The weight of each posterior's divergence from the standard normal.
    """

    kl_weight: float = setting(0.01, NON_NEGATIVE)

    def _model(self) -> MultiVAEModel:
        return MultiVAEModel(tuple(map(int, self.hidden)))

    def _hyper(self) -> dict[str, float]:
        return {"kl_weight": self.kl_weight}

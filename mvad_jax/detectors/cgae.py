"""The CGAE detector."""

import dataclasses
import numbers

from mvad_jax.detectors.multiview import MultiViewDetector
from mvad_jax.detectors.settings import NON_NEGATIVE, POSITIVE, number, one_of, setting
from mvad_jax.methods.multiview.cgae import CGAEModel
from mvad_jax.storable import storable

_BINS = number("a whole number of at least 2", lambda v: v >= 2, numbers.Integral)


@storable
@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class CGAE(MultiViewDetector):
    """Cross-aligned autoencoders that find odd and mismatched rows in contaminated views.

    It has the settings of `MultiViewDetector`, and these.

    Args:
        latent_spaces: "single" gives each view one code. "separate" gives it a class code for
            cross-reconstruction and an attribute code for alignment.
        alignment_weight: The weight of the squared distance between the views' codes.
        loss: "gumbel" predicts each feature's bin; "squared" predicts its value.
        bins: The number of bins of equal frequency into which each feature is cut.
        temperature: Of the Gumbel-softmax.
        code_noise: The deviation of the noise added to the codes in training.
    """

    latent_spaces: str = setting("single", one_of("single", "separate"))
    alignment_weight: float = setting(0.4, NON_NEGATIVE)
    loss: str = setting("gumbel", one_of("gumbel", "squared"))
    bins: int = setting(8, _BINS)
    temperature: float = setting(1.0, POSITIVE)
    code_noise: float = setting(0.5, NON_NEGATIVE)

    def _model(self) -> CGAEModel:
        return CGAEModel(
            tuple(map(int, self.hidden)),
            spaces=1 if self.latent_spaces == "single" else 2,
            bins=int(self.bins) if self.loss == "gumbel" else None,
        )

    def _hyper(self) -> dict[str, float]:
        return {
            "alignment_weight": self.alignment_weight,
            "temperature": self.temperature,
            "code_noise": self.code_noise,
        }

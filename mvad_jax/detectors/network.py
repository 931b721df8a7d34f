"""What the detectors that train a network share."""

import dataclasses

from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.settings import one_of, setting
from mvad_jax.training import Run, in_bfloat16


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class NetworkDetector(Detector):
    """A detector that takes gradient steps.

    Args:
        compute_dtype: "bfloat16" takes the matrix products of training in that type, for the speed
            of a GPU or TPU. Weights, losses and all scoring stay "float32".
    """

    compute_dtype: str = setting("float32", one_of("float32", "bfloat16"))

    def _adapted(self, run: Run) -> Run:
        return run._replace(step=in_bfloat16(run.step)) if self.compute_dtype == "bfloat16" else run

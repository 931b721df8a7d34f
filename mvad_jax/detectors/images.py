"""What every detector that takes images offers."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from mvad_jax.data.encoders.images import ImageEncoder
from mvad_jax.detectors.network import NetworkDetector


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class ImageDetector(NetworkDetector):
    """A detector of tables that also takes images."""

    input_kinds: ClassVar[tuple[str, ...]] = ("table", "images")

    def residual_map(self, X: Any, **given: Any) -> np.ndarray:
        """Each pixel's share of the blame for its image's score, as `(images, height, width)`."""
        if not isinstance(self.encoder_, ImageEncoder):
            raise ValueError("a residual map is for images; for a table, call explain")
        features = self.encode(X)
        context = self._context(len(features), **given)
        return self._fitted.scorer.attribution(features, context).blame.sum(-1)

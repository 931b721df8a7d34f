"""What a VAE gains when each training row comes with a known condition."""

from typing import Any, Self

import numpy as np

from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.settings import SHARE, UNSET, one_of, setting
from mvad_jax.methods.vae.model import VariationalAutoencoder


class ConditionalDetector(Detector):
    """Every call that takes rows also takes `condition=`: one value for all, or one for each.

    A row with no condition is scored under the known condition that explains it best.

    Args:
        contrast: From 0 to 1, how far a row's loss is measured against its losses under the other
            conditions. Unset, it is 0 for tables; for images it follows how well the model
            tells the training conditions apart.
        prior: The codes' prior: the "standard" normal, or a "conditional" Gaussian r(z | c), whose
            mean and variance are learnt for each condition and dimension.
    """

    contrast: float | None = setting(None, SHARE | UNSET)
    prior: str = setting("standard", one_of("standard", "conditional"))

    def fit(self, X: Any, y: Any = None, *, condition: Any = None) -> Self:
        """Learn what is normal under each condition. `y` is ignored."""
        return self._fit(X, condition=condition)

    @property
    def conditions_(self) -> list[Any]:
        """The conditions seen in training. `score_fn` takes a row's place in this list."""
        conditions = self.fitted_.conditions
        return list(conditions.values) if conditions else []

    def likeliest_condition(self, X: Any) -> np.ndarray:
        """The known condition that explains each row best."""
        values = self._conditions().values
        mixed = len(set(map(type, values))) > 1
        places = self.fitted_.scorer.apply(VariationalAutoencoder.likeliest, self.encode(X))
        return np.array(values, object if mixed else None)[places]

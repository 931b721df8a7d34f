"""The detector that `AutoDetector` picks for a table without labels."""

from mvad_jax.detectors.base import Detector
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.plan import Inputs, Plan
from mvad_jax.methods.ensemble import fit
from mvad_jax.methods.ensemble.flags import ensemble_cut
from mvad_jax.storable import storable

_MOST_ROWS = 64_000  # As many as DERM's steps can see.


@storable
class Ensemble(Detector):
    """DERM's error, rarity and distances to ordinary rows. Rows declared clean are all trusted."""

    def plan(self, inputs: Inputs) -> Plan:
        settings = fit.Settings(clean=self.contamination == 0)
        return Plan(fit.fit, settings, _automatic_threshold, most_rows=_MOST_ROWS)


def _automatic_threshold(fitted: Fitted) -> float:
    return ensemble_cut(fitted.typical_scores, fitted.trained.details.outlying_rows, fitted.rows)

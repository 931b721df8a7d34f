"""From a row's evidence to its score, its likely kind, and the view to blame."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Scalar

from mvad_jax.losses.multiview import cross_reconstruction
from mvad_jax.methods.multiview.calibration import ViewCalibration, pooled, standardized
from mvad_jax.methods.multiview.evidence import (
    Evidence,
    TrainedViews,
    ViewTuning,
    gather_evidence,
    known_entries,
)
from mvad_jax.methods.multiview.stacked import ViewModel, stack_views
from mvad_jax.methods.template import Attribution, Cells
from mvad_jax.storable import storable

PARTS = ("reconstruction", "isolation", "cross", "alignment")
OUTLIER_KINDS = ("attribute", "class", "both")

_PAIRWISE = ("cross", "alignment")


@storable
class CalibratedViews(NamedTuple):
    """The parameters of `MultiViewScorer`."""

    trained: TrainedViews
    calibrations: dict[str, ViewCalibration]
    gap_shifts: dict[str, Array]
    """`[number of views, view]`. Their sum over a row's views is what its gaps add to its level."""
    weights: dict[str, Scalar]


class Diagnosis(NamedTuple):
    """What is wrong with a row."""

    parts: dict[str, Scalar]
    """They sum to the score."""
    kind: Int[Array, ""]
    """An index into `OUTLIER_KINDS`."""
    view_shares: Float[Array, " views"]
    """They sum to one, or to zero in a row with no view."""


@storable
@dataclasses.dataclass(frozen=True)
class MultiViewScorer:
    """Scores rows with a trained CGAE or MultiVAE."""

    model: ViewModel
    calibrated: bool
    """Whether parts count by how far they exceed typical rows, or are the model's plain losses."""
    tuning: ViewTuning = ViewTuning()

    def threshold(self, params: CalibratedViews) -> Any:
        """Calibrated scores have one scale, so one serves: about three deviations in each part."""
        return self.tuning.threshold_per_weight * sum(params.weights.values())

    def score(self, params: CalibratedViews, cells: tuple[Cells, ...]) -> Float[Array, " n"]:
        return sum(self.diagnose(params, cells).parts.values())  # type: ignore[return-value]

    def diagnose(self, params: CalibratedViews, cells: tuple[Cells, ...]) -> Diagnosis:
        """Each row's diagnosis."""
        return self._each_row(self._diagnosis, params, cells)

    def attribute(self, params: CalibratedViews, cells: tuple[Cells, ...]) -> Attribution:
        return self._each_row(self._attribution, params, cells)

    def codes(self, params: CalibratedViews, cells: tuple[Cells, ...]) -> Float[Array, "n codes"]:
        """The codes by which the views are compared, side by side. A missing view's are NaN."""
        trained = params.trained

        def one(row: tuple[Cells, ...]) -> Array:
            features = stack_views(trained.summaries, [view.values for view in row])
            codes = self.model.compare(trained.params, features, trained.hyper).codes
            present = jnp.stack([view.observed.any() for view in row])
            return jnp.where(present[:, None], codes, jnp.nan).ravel()

        return jax.vmap(one)(cells)

    def _each_row(self, job: Callable, params: CalibratedViews, cells: tuple[Cells, ...]) -> Any:
        def one(row: tuple[Cells, ...]) -> Any:
            return job(params, gather_evidence(self.model, self.tuning, params.trained, row))

        return jax.vmap(one)(cells)

    def _diagnosis(self, params: CalibratedViews, evidence: Evidence) -> Diagnosis:
        present, known = evidence.present, known_entries(evidence.present)
        z, levels = {}, {}
        for name in PARTS:
            measured = params.calibrations[name], evidence.parts[name], known[name]
            z[name] = standardized(*measured)
            levels[name] = pooled(*measured)
        if self.calibrated:
            sizes = self._surprises(self._mended(params, levels, present))
        else:
            sizes = _losses(params, evidence)
        parts = {name: params.weights[name] * sizes[name] for name in PARTS}

        pairs = jnp.stack([jnp.sign(params.weights[name]) * z[name] for name in _PAIRWISE]).sum(0)
        disagreements = jnp.sum(pairs + pairs.T, axis=1)
        blame = parts["reconstruction"] * _shares(z["reconstruction"], present)
        blame += (parts["cross"] + parts["alignment"]) * _shares(disagreements, present)
        disagreement = jnp.maximum(levels["cross"], levels["alignment"])
        kind = self._kind(z["reconstruction"], disagreement, present)
        return Diagnosis(parts, kind, _normalized(blame + 1e-6 * present))

    def _attribution(self, params: CalibratedViews, evidence: Evidence) -> Attribution:
        shares = self._diagnosis(params, evidence).view_shares
        blame = tuple(
            shares[v] * _normalized(jnp.square(errors))
            for v, errors in enumerate(evidence.prediction_errors)
        )
        return Attribution(blame, evidence.expected)

    def _mended(
        self, params: CalibratedViews, levels: dict[str, Scalar], present: Bool[Array, " views"]
    ) -> dict[str, Scalar]:
        """The levels less the effect of gaps. The correction fades out at the threshold."""
        score = sum(params.weights[name] * size for name, size in self._surprises(levels).items())
        strength = jnp.maximum(1 - (score / self.threshold(params)) ** 2, 0.0)
        return {
            name: level - strength * jnp.sum(params.gap_shifts[name][present.sum()] * present)
            for name, level in levels.items()
        }

    def _surprises(self, levels: dict[str, Scalar]) -> dict[str, Scalar]:
        """Near zero for a part that is typical, so that it cannot hide one that is not."""
        knee = self.tuning.disagreement_knee
        onsets = {
            "reconstruction": self.tuning.reconstruction_onset,
            "isolation": self.tuning.isolation_onset,
        }
        excess = {name: levels[name] - onset for name, onset in onsets.items()}
        excess |= {name: knee * jnp.arcsinh(levels[name] / knee) for name in _PAIRWISE}
        return jax.tree.map(jax.nn.softplus, excess)

    def _kind(
        self, oddness: Float[Array, " views"], disagreement: Scalar, present: Bool[Array, " views"]
    ) -> Int[Array, ""]:
        """Both, if views disagree and some but not all are odd; else whichever stands out more."""
        tuning, oddest, count = self.tuning, jnp.max(oddness), jnp.sum(present)
        partly_odd = (oddest > tuning.clearly_odd) & (
            jnp.sum(oddness > tuning.odd) < tuning.nearly_all * count
        )
        mixed = partly_odd & (disagreement > tuning.disagree)
        by_class = (oddest <= tuning.clearly_odd) & (count > 1) & (disagreement > oddest)
        return jnp.where(mixed, 2, jnp.where(by_class, 1, 0))


def _losses(params: CalibratedViews, evidence: Evidence) -> dict[str, Scalar]:
    """The model's loss terms, in which an entry that needs a missing view takes its median."""
    known, views = known_entries(evidence.present), len(evidence.present)
    losses, distances = (
        jnp.where(known[name], evidence.parts[name], params.calibrations[name].median)
        for name in ("losses", "alignment")
    )
    return {
        "reconstruction": jnp.trace(losses),
        "isolation": evidence.parts["isolation"][0],
        "cross": cross_reconstruction(losses) / (views - 1),
        "alignment": cross_reconstruction(distances) / (2 * (views - 1)),
    }


def _shares(z: Float[Array, " views"], present: Bool[Array, " views"]) -> Float[Array, " views"]:
    return _normalized(jnp.square(jnp.maximum(z, 0.0) + 1e-3) * present)


def _normalized(weights: Float[Array, " n"]) -> Float[Array, " n"]:
    return weights / jnp.maximum(jnp.sum(weights), 1e-30)

"""What a trained model measures on one row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PyTree, Scalar

from mvad_jax.losses.multiview import code_distances
from mvad_jax.methods.multiview.stacked import Row, ViewModel, stack_views
from mvad_jax.methods.multiview.summary import Columns, ViewSummary, restore
from mvad_jax.methods.template import Cells
from mvad_jax.numerics.nearest import smallest
from mvad_jax.storable import storable
from mvad_jax.training import Hyper


@storable
class ViewTuning(NamedTuple):
    """The tuned numbers of the score. All but the first two and last two are robust deviations."""

    neighbors: int = 3
    same_row: float = 1e-2
    disagreement_knee: float = 2.0
    """Normal rows have a long tail of disagreement, so beyond this it counts by its logarithm."""
    reconstruction_onset: float = 4.0
    """Where that part starts to count. Long documents reconstruct badly."""
    isolation_onset: float = 1.0
    odd: float = 3.0
    clearly_odd: float = 4.0
    disagree: float = 2.0
    nearly_all: float = 0.8
    threshold_per_weight: float = 2.1


@storable
class TrainedViews(NamedTuple):
    """A trained model with all that it needs to measure a row."""

    summaries: tuple[ViewSummary, ...]
    params: PyTree
    hyper: Hyper
    residual_scales: tuple[Columns, ...]
    reference: Float[Any, "views width rows"]
    """The features of some typical training rows."""


class Evidence(NamedTuple):
    """One row's measurements. Entries about a view that it lacks mean nothing."""

    present: Bool[Array, " views"]
    parts: dict[str, Array]
    features: Float[Any, "views width"]
    """With each missing view decoded from the others."""
    residuals: tuple[Columns, ...]
    """Each view's absolute difference from its own reconstruction."""
    expected: tuple[Columns, ...]
    """Each view as the others predict it, or as it reconstructs itself where it is alone."""
    prediction_errors: tuple[Columns, ...]


def gather_evidence(
    model: ViewModel, tuning: ViewTuning, trained: TrainedViews, views: Sequence[Cells]
) -> Evidence:
    """Measure one row, given as the encoded columns of each view."""
    present = jnp.stack([view.observed.any() for view in views])
    features = stack_views(trained.summaries, [view.values for view in views])
    codes, losses, decoded = model.compare(trained.params, features, trained.hyper)
    itself = jnp.eye(len(views), dtype=bool)
    others = present[None, :] & ~itself
    own = jnp.sum(decoded * itself[:, :, None], axis=1)
    predicted = jnp.sum(decoded * others[:, :, None], axis=1)
    partners = others.sum(1, keepdims=True)
    predicted = jnp.where(partners > 0, predicted / jnp.maximum(partners, 1), own)
    features = jnp.where(present[:, None], features, predicted)

    def columns(rows: Row) -> tuple[Columns, ...]:
        return tuple(restore(summary, rows[v]) for v, summary in enumerate(trained.summaries))

    expected = columns(predicted)
    residuals = tuple(map(_difference, views, columns(own)))
    scaled = [
        jnp.sum(residual / scale) / jnp.maximum(view.observed.sum(), 1)
        for residual, scale, view in zip(residuals, trained.residual_scales, views, strict=True)
    ]
    parts = {
        "reconstruction": jnp.stack(scaled),
        "isolation": _isolation(tuning, trained, features)[None],
        # Less the view's own loss, which is high for a view that is merely hard to decode.
        "cross": losses - jnp.diagonal(losses)[:, None],
        "alignment": code_distances(codes),
        "losses": losses,
    }
    errors = tuple(map(_difference, views, expected))
    return Evidence(present, parts, features, residuals, expected, errors)


def known_entries(present: Bool[Any, "... views"]) -> dict[str, Array]:
    """Which entries of each part can be measured on rows with these views."""
    both = present[..., :, None] & present[..., None, :]
    pairs = both & np.broadcast_to(~np.eye(present.shape[-1], dtype=bool), both.shape)
    return {
        "reconstruction": present,
        "isolation": present.any(-1, keepdims=True),
        "cross": pairs,
        "alignment": pairs,
        "losses": both,
    }


def _difference(view: Cells, columns: Columns) -> Columns:
    return jnp.where(view.observed, jnp.abs(view.values - columns), 0.0)


def _isolation(tuning: ViewTuning, trained: TrainedViews, features: Row) -> Scalar:
    """The mean distance to the nearest reference rows, not counting one exact match."""
    distances = jnp.zeros(trained.reference.shape[-1])
    for v, summary in enumerate(trained.summaries):
        gaps = features[v, : summary.width, None] - trained.reference[v, : summary.width]
        if summary.projection is None:
            distances += jnp.sum(jnp.abs(gaps), axis=0)
        else:  # Noise piles up along one component, which a sum of absolute gaps would dilute.
            distances += jnp.sqrt(summary.width * jnp.sum(jnp.square(gaps), axis=0) + 1e-12)
    nearest = smallest(distances, tuning.neighbors + 1)[0]
    return jnp.where(nearest[0] < tuning.same_row, nearest[1:], nearest[:-1]).mean()

"""One-class classifiers as detectors. They take every training row as normal."""

import abc
import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar

from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.interface import WithCodes
from mvad_jax.detectors.settings import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    RATE,
    SEVERAL,
    SHARE,
    UNSET,
    WIDTHS,
    FromPaper,
    Rule,
    one_of,
    setting,
)
from mvad_jax.fitting.plan import Inputs, Plan
from mvad_jax.methods.one_class import (
    GaussianDensity,
    KernelBoundary,
    MixtureDensity,
    NeighborDistance,
    OneClass,
    ProjectionTask,
    fit,
)
from mvad_jax.methods.one_class.neighbors import METRICS
from mvad_jax.storable import storable
from mvad_jax.training import Schedule


class OneClassDetector(Detector):
    """A one-class classifier on tempered columns.

    Args:
        knee: A column turns logarithmic this many mean deviations from its median.
        flag_step: The distance between the two values of a two-valued column. With this and
            `knee` set to None, columns are only standardised.
    """

    knee: float | None = setting(fit.Settings.knee, POSITIVE | UNSET)
    flag_step: float | None = setting(fit.Settings.flag_step, POSITIVE | UNSET)

    @abc.abstractmethod
    def one_class(self, rows: int) -> OneClass:
        """The pure classifier with these settings, for about this many training rows."""

    def plan(self, inputs: Inputs) -> Plan:
        return Plan(fit.fit, self.settings_as(fit.Settings, classifier=self.one_class))


CLASSIFIER = Rule(
    "a one-class detector such as GDE(), or a hashable object with the methods "
    "fit(key, rows, weights) and score(params, row)",
    lambda v: isinstance(v, OneClassDetector) or _is_own_classifier(v),
)


def pure_classifier(classifier: OneClassDetector | OneClass) -> fit.Classifier:
    """What a `CLASSIFIER` setting stands for."""
    return classifier.one_class if isinstance(classifier, OneClassDetector) else classifier


def _is_own_classifier(value: Any) -> bool:
    # scikit-learn's estimators have a fit and a score too, which mean something else.
    foreign = isinstance(value, type) or "get_params" in dir(value)
    return isinstance(value, OneClass) and isinstance(value, Hashable) and not foreign


@storable
class GDE(OneClassDetector):
    """One Gaussian. The score is the Mahalanobis distance.

    The estimated shrinkage is that of scikit-learn's `OAS`, and at least 0.003. The diagonal is
    each column's variance, with a tenth pooled from all columns. With more features than rows, the
    fit uses the rows' Gram matrix, so memory stays linear in the features.

    Args:
        shrinkage: How far the covariance moves towards a diagonal. Unset, it is estimated.
    """

    shrinkage: float | None = setting(None, SHARE | UNSET)

    def one_class(self, rows: int) -> GaussianDensity:
        return GaussianDensity(self.shrinkage)


@storable
class GMM(OneClassDetector):
    """A mixture of Gaussians, for normal rows that fall into several groups.

    Args:
        components: The number of Gaussians. One left with under 2% of the rows, or under five, is
            dropped, because it would memorise outliers.
        shrinkage: As in `GDE`, for each component.
        iterations: The most rounds of expectation maximisation. It stops once no row moves.
        sample_size: A longer table is fitted on a sample of this many rows.
    """

    components: int = setting(MixtureDensity.components, COUNT)
    shrinkage: float | None = setting(None, SHARE | UNSET)
    iterations: int = setting(MixtureDensity.iterations, COUNT)
    sample_size: int = setting(MixtureDensity.sample_size, SEVERAL)

    def one_class(self, rows: int) -> MixtureDensity:
        return MixtureDensity(self.components, self.shrinkage, self.iterations, self.sample_size)


@storable
class Neighbors(OneClassDetector):
    """The mean distance to the nearest training rows, skipping one exact match.

    Stored rows are searched in blocks of up to 4,096, so memory does not grow with the product of
    stored and scored rows.

    Args:
        neighbors: How many of the nearest rows count.
        sample_size: How many training rows to store. None stores them all.
        draws: The number of samples over which the score is averaged.
        metric: "euclidean" or "manhattan".
    """

    neighbors: int = setting(NeighborDistance.neighbors, COUNT)
    sample_size: int | None = setting(NeighborDistance.sample_size, SEVERAL | UNSET)
    draws: int = setting(NeighborDistance.draws, COUNT)
    metric: str = setting(NeighborDistance.metric, one_of(*METRICS))

    def one_class(self, rows: int) -> NeighborDistance:
        return NeighborDistance(self.neighbors, self.sample_size, self.draws, self.metric)


@storable
class OCSVM(OneClassDetector):
    """A one-class support vector machine on features of a Gaussian kernel.

    Args:
        nu: The share of training rows left outside the boundary, where the score is 0.
        gamma: The kernel's inverse squared width. Unset, two over the total variance.
        landmarks: The number of kernel features. Unset, one for every six rows, from 16 to 256.
        iterations: Steps of the solver.
        sample_size: A longer table is fitted on a sample of this many rows.
    """

    nu: float = setting(KernelBoundary.nu, RATE)
    gamma: float | None = setting(None, POSITIVE | UNSET)
    landmarks: int | None = setting(None, COUNT | UNSET)
    iterations: int = setting(KernelBoundary.iterations, COUNT)
    sample_size: int = setting(KernelBoundary.sample_size, SEVERAL)

    def one_class(self, rows: int) -> KernelBoundary:
        # With more, the boundary hugs the training rows, and new normal rows score above them.
        landmarks = self.landmarks or min(max(rows // 6, 16), KernelBoundary.landmarks)
        return KernelBoundary(self.nu, self.gamma, landmarks, self.iterations, self.sample_size)


@storable
class GOAD(FromPaper, WithCodes, OneClassDetector):
    """A network that tells random projections of normal rows apart, and fails on other rows.

    The paper's score is minus the summed log-probability of the right projections. Its logarithm,
    used here, ranks rows alike and keeps normal rows from tying at 0. The paper's sizes for thyroid
    are `projections=256, hidden=(8, 8)`.

    Args:
        projections: The number of random affine projections.
        projection_size: The length of a projected row.
        hidden: The network's widths, ending with the embedding.
        triplet_weight: The weight of the centre-triplet loss beside the cross-entropy.
        margin: The triplet loss's margin.
        epochs: Passes over the rows. Unset, training takes about 300 steps.
        batch_size: Rows in each step.
        learning_rate: Adam's step size.
    """

    published_settings: ClassVar[Mapping[str, Any]] = {
        "projections": 256,
        "hidden": (8, 8),
        "knee": None,
        "flag_step": None,
    }

    projections: int = setting(ProjectionTask.projections, SEVERAL)
    projection_size: int = setting(ProjectionTask.projection_size, COUNT)
    hidden: Sequence[int] = setting(ProjectionTask.hidden, WIDTHS)
    triplet_weight: float = setting(ProjectionTask.triplet_weight, NON_NEGATIVE)
    margin: float = setting(ProjectionTask.margin, NON_NEGATIVE)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(ProjectionTask.batch_size, COUNT)
    learning_rate: float = setting(ProjectionTask.learning_rate, POSITIVE)

    def task(self) -> ProjectionTask:
        """The pretext task alone, whatever the length and pace of training."""
        hidden = tuple(map(int, self.hidden))
        return ProjectionTask(
            self.projections, self.projection_size, hidden, self.triplet_weight, self.margin
        )

    def one_class(self, rows: int) -> ProjectionTask:
        epochs, steps_per_epoch = Schedule.plan(
            rows, self.batch_size, self.epochs, ProjectionTask.steps
        )
        return dataclasses.replace(
            self.task(),
            steps=epochs * steps_per_epoch,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
        )

    def plan(self, inputs: Inputs) -> Plan:
        return Plan(fit.fit, self.settings_as(fit.Settings, classifier=self.task()))

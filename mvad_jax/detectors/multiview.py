"""The detectors for several views, and the diagnosis of each row."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import flax.linen as nn
import numpy as np

from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.interface import WithCodes
from mvad_jax.detectors.settings import (
    AGGREGATION,
    COLUMN_GROUPS,
    COUNT,
    FLAG,
    MODULE,
    NON_NEGATIVE,
    POSITIVE,
    REAL,
    SEVERAL,
    UNSET,
    WIDTHS,
    FromPaper,
    Rule,
    mapping_to,
    one_of,
    setting,
)
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.plan import Inputs, Plan, tail_threshold
from mvad_jax.fitting.scorer import out_of_range
from mvad_jax.methods.aggregation import Aggregation
from mvad_jax.methods.multiview import fit
from mvad_jax.methods.multiview.cgae import CGAEModel
from mvad_jax.methods.multiview.model import OUTLIER_KINDS, PARTS, MultiViewScorer
from mvad_jax.methods.multiview.multivae import MultiVAEModel
from mvad_jax.methods.multiview.stacked import ViewModel
from mvad_jax.methods.template import own_network
from mvad_jax.storable import storable

if TYPE_CHECKING:
    import pandas as pd


_SCORE_WEIGHTS = Rule(
    f"a dict that gives any of {', '.join(PARTS)} a weight of at least 0",
    lambda v: mapping_to(NON_NEGATIVE).holds(v) and set(v) <= set(PARTS),
)


class MultiViewDetector(FromPaper, WithCodes, Detector):
    """A detector for rows that are described by two or more views.

    `X` is a list of tables, a dict of them by name, or one table when `views` is set. A view that
    is all NaN in a row is missing there.

    Args:
        views: The columns of one table that make up each view, as `{name: [columns]}`.
        network: Your own Linen module, in place of each view's encoder's hidden layers. If it has
            a method `decode`, that replaces the decoder too.
        hidden: Each encoder's widths, ending with the code. The decoder mirrors it.
        components: A view of more than 64 features is reduced to this many principal components.
            None keeps every feature.
        squash: Bound each column by a tanh around its median, so that its tails do not rule.
        reconstruction_weight: The weight of each view decoded from its own code.
        cross_weight: The weight of each view decoded from the other views' codes.
        balance_views: Average a view's loss over its features, so that a wide view counts no more
            than a narrow one. False sums it.
        input_noise: The deviation of the noise added to the features in training.
        aggregation: How a batch's row losses become one: "erm", "derm", "term", or a JAX function
            of the losses. A function with a parameter named `t` is given `t`.
        t: DERM's power (1 if unset), or TERM's tilt (-1 if unset).
        loss_floor: Added to each row's loss. It caps DERM's weight on rows already learnt.
        scoring: "calibrated" measures each part of the score against typical training rows.
            "loss" is the weighted sum of the loss terms, with the noise off.
        score_weights: Overrides the weights in the score of "reconstruction", "isolation", "cross"
            and "alignment". Unless given here, a term that is off in training is off in the score.
        epochs: Passes over the rows. Unset, training takes from 200 to 600 steps.
        batch_size: Rows in each step.
        learning_rate: Adam's step size.
    """

    input_kinds: ClassVar[tuple[str, ...]] = ("views",)
    published_settings: ClassVar[Mapping[str, Any]] = {
        "components": None,
        "squash": False,
        "balance_views": False,
        "input_noise": 0,
        "scoring": "loss",
    }

    views: Mapping[Any, Sequence[Any]] | None = setting(None, COLUMN_GROUPS | UNSET)
    network: nn.Module | None = setting(None, MODULE | UNSET)
    hidden: Sequence[int] = setting((64, 16), WIDTHS)
    components: int | None = setting(fit.Settings.components, COUNT | UNSET)
    squash: bool = setting(fit.Settings.squash, FLAG)
    reconstruction_weight: float = setting(fit.Settings.reconstruction_weight, NON_NEGATIVE)
    cross_weight: float = setting(fit.Settings.cross_weight, NON_NEGATIVE)
    balance_views: bool = setting(fit.Settings.balance_views, FLAG)
    input_noise: float = setting(fit.Settings.input_noise, NON_NEGATIVE)
    aggregation: Aggregation = setting(fit.Settings.aggregation, AGGREGATION)
    t: float | None = setting(None, REAL | UNSET)
    loss_floor: float = setting(fit.Settings.loss_floor, NON_NEGATIVE)
    scoring: str = setting(fit.Settings.scoring, one_of("calibrated", "loss"))
    score_weights: Mapping[str, float] | None = setting(None, _SCORE_WEIGHTS | UNSET)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(fit.Settings.batch_size, COUNT)
    learning_rate: float = setting(fit.Settings.learning_rate, POSITIVE)

    @property
    def view_names_(self) -> list[Any]:
        """The views' names. Those of a list are its positions."""
        return list(self.encoder_.encoders)  # type: ignore[attr-defined]

    def diagnose(self, X: Any) -> "pd.DataFrame":
        """One line for each row: its score and flag, what kind of outlier it would be, and why.

        `kind` is "attribute" (odd within its views), "class" (its views disagree) or "both".
        `view` is the view most to blame, and `share_<view>` each view's share of the blame. The
        score is the sum of `reconstruction`, `isolation`, `cross`, `alignment` and `out_of_range`,
        until `feedback` moves it. A row with no view at all has no kind and no view.
        """
        import pandas as pd

        scorer, features = self.fitted_.scorer, self.encode(X)
        scores = self.fitted_.with_verdicts(features, scorer.scores(features))
        found = scorer.apply(MultiViewScorer.diagnose, features)
        excess = np.stack([view.sum(1) for view in out_of_range(features)], 1) * scorer.range_weight
        own = np.sum(list(found.parts.values()), axis=0)
        blame = found.view_shares * own[:, None] + excess
        shares = blame / np.maximum(blame.sum(1, keepdims=True), 1e-30)
        empty, names = found.view_shares.sum(1) == 0, np.array(self.view_names_, object)
        return pd.DataFrame(
            {
                "score": scores,
                "is_anomaly": (scores > self.threshold_).astype(int),
                "kind": np.where(empty, None, np.array(OUTLIER_KINDS, object)[found.kind]),
                "view": np.where(empty, None, names[shares.argmax(1)]),
                **{name: found.parts[name].astype(float) for name in PARTS},
                "out_of_range": excess.sum(1, dtype=float),
                **{f"share_{name}": shares[:, v].astype(float) for v, name in enumerate(names)},
            }
        )

    def reconstruct(self, X: Any, *, units: str = "encoded") -> Any:
        """Each view as the row's others predict it, like `encode(X)` or in its "original" units."""
        return self._in_units(self.fitted_.scorer.attribution(self.encode(X)).expected, units)

    def _plan_for(self, model: ViewModel, *own: str) -> Plan:
        hyper = {name: getattr(self, name) for name in own}
        return Plan(
            fit.fit, self.settings_as(fit.Settings, model=model, model_hyper=hyper), _threshold
        )


@storable
class CGAE(MultiViewDetector):
    """Cross-aligned autoencoders that find odd and mismatched rows in contaminated views.

    It has the settings of `MultiViewDetector`, and these.

    Args:
        latent_spaces: "single" gives each view one code. "separate" gives it a class code for
            cross-reconstruction and an attribute code for alignment.
        alignment_weight: The weight of the squared distance between the views' codes.
        loss: "gumbel" predicts each feature's bin; "squared" predicts its value.
        bins: The number of bins into which each feature is cut.
        binning: Whether they have equal "frequency" or equal "width".
        temperature: Of the Gumbel-softmax.
        code_noise: The deviation of the noise added to the codes in training.
    """

    published_settings: ClassVar[Mapping[str, Any]] = {
        **MultiViewDetector.published_settings,
        "latent_spaces": "separate",
        "reconstruction_weight": 1,
        "binning": "width",
        "code_noise": 0,
    }

    latent_spaces: str = setting("single", one_of("single", "separate"))
    alignment_weight: float = setting(0.4, NON_NEGATIVE)
    loss: str = setting("gumbel", one_of("gumbel", "squared"))
    bins: int = setting(8, SEVERAL)
    binning: str = setting(CGAEModel.binning, one_of("frequency", "width"))
    temperature: float = setting(1.0, POSITIVE)
    code_noise: float = setting(0.5, NON_NEGATIVE)

    def plan(self, inputs: Inputs) -> Plan:
        spaces = 1 if self.latent_spaces == "single" else 2
        bins = int(self.bins) if self.loss == "gumbel" else None
        model = CGAEModel(
            tuple(map(int, self.hidden)), spaces, bins, self.binning, own=own_network(self.network)
        )
        return self._plan_for(model, "alignment_weight", "temperature", "code_noise")


@storable
class MultiVAE(MultiViewDetector):
    """Variational autoencoders that learn from normal rows to generate each view from the others.

    It has the settings of `MultiViewDetector`, and this one.

    Args:
        kl_weight: The weight of each posterior's divergence from the standard normal.
    """

    published_settings: ClassVar[Mapping[str, Any]] = {
        **MultiViewDetector.published_settings,
        "reconstruction_weight": 0,
        "kl_weight": 1,
    }

    kl_weight: float = setting(0.01, NON_NEGATIVE)

    def plan(self, inputs: Inputs) -> Plan:
        return self._plan_for(
            MultiVAEModel(tuple(map(int, self.hidden)), own_network(self.network)), "kl_weight"
        )


def _threshold(fitted: Fitted) -> float:
    method, params = fitted.trained.method, fitted.trained.params
    return float(method.threshold(params)) if method.calibrated else tail_threshold(fitted)

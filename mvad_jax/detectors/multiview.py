"""What CGAE and MultiVAE share: views as input, training, and the diagnosis of each row."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Scalar

from mvad_jax.data.encoders.encoder import Encoder, Source
from mvad_jax.data.encoders.views import ViewsEncoder, read_training_views
from mvad_jax.detectors.aggregation import AGGREGATION
from mvad_jax.detectors.network import NetworkDetector
from mvad_jax.detectors.settings import (
    COUNT,
    FLAG,
    NON_NEGATIVE,
    POSITIVE,
    REAL,
    UNSET,
    WIDTHS,
    Rule,
    mapping_to,
    one_of,
    setting,
)
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.passes import feed
from mvad_jax.fitting.scorer import out_of_range, to_cells
from mvad_jax.methods.aggregation import resolve_aggregation
from mvad_jax.methods.multiview import fit
from mvad_jax.methods.multiview.evidence import Evidence, TrainedViews
from mvad_jax.methods.multiview.model import (
    OUTLIER_KINDS,
    PARTS,
    CalibratedViews,
    Diagnosis,
    MultiViewScorer,
    calibrated_cut,
)
from mvad_jax.methods.multiview.stacked import ViewModel, describe_layout, sample_rows
from mvad_jax.methods.template import Cells, Trained
from mvad_jax.numerics.blocks import in_blocks
from mvad_jax.training import Run, Training

if TYPE_CHECKING:
    import pandas as pd

COLUMN_GROUPS = mapping_to(
    Rule("non-empty lists of column names", lambda v: isinstance(v, list | tuple) and len(v) > 0)
)
_SCORE_WEIGHTS = Rule(
    f"a dict that gives any of {', '.join(PARTS)} a weight of at least 0",
    lambda v: mapping_to(NON_NEGATIVE).holds(v) and set(v) <= set(PARTS),
)
_CALIBRATED_WEIGHTS = {"reconstruction": 0.7, "isolation": 2.0, "cross": 1.0, "alignment": 1.0}
# Much longer, and a small table's mismatched rows are learnt by heart.
_EPOCHS = 75
_FEWEST_STEPS, _MOST_STEPS = 200, 600


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class MultiViewDetector(NetworkDetector, abc.ABC):
    """A detector for rows that are described by two or more views.

    `X` is a list of tables, a dict of them by name, or one table when `views` is set. A view that
    is all NaN in a row is missing there.

    Args:
        views: The columns of one table that make up each view, as `{name: [columns]}`.
        hidden: Each encoder's widths, ending with the code. The decoder mirrors it.
        components: A view of more than 64 features is reduced to this many principal components.
            None keeps every feature.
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
    streams_epochs: ClassVar[bool] = True

    views: Mapping[Any, Sequence[Any]] | None = setting(None, COLUMN_GROUPS | UNSET)
    hidden: Sequence[int] = setting((64, 16), WIDTHS)
    components: int | None = setting(24, COUNT | UNSET)
    reconstruction_weight: float = setting(0.3, NON_NEGATIVE)
    cross_weight: float = setting(1.0, NON_NEGATIVE)
    balance_views: bool = setting(True, FLAG)
    input_noise: float = setting(0.3, NON_NEGATIVE)
    aggregation: str | Callable[..., Scalar] = setting("erm", AGGREGATION)
    t: float | None = setting(None, REAL | UNSET)
    loss_floor: float = setting(1.0, NON_NEGATIVE)
    scoring: str = setting("calibrated", one_of("calibrated", "loss"))
    score_weights: Mapping[str, float] | None = setting(None, _SCORE_WEIGHTS | UNSET)
    epochs: int | None = setting(None, COUNT | UNSET)
    batch_size: int = setting(64, COUNT)
    learning_rate: float = setting(3e-3, POSITIVE)

    @property
    def view_names_(self) -> list[Any]:
        """The views' names. Those of a list are its positions."""
        return list(self.encoder_.encoders)  # type: ignore[attr-defined]

    def diagnose(self, X: Any) -> "pd.DataFrame":
        """One line for each row: its score and flag, what kind of outlier it would be, and why.

        `kind` is "attribute" (odd within its views), "class" (its views disagree) or "both".
        `view` is the view most to blame, and `share_<view>` each view's share of the blame. The
        score is the sum of `reconstruction`, `isolation`, `cross`, `alignment` and `out_of_range`.
        A row with no view at all has no kind and no view.
        """
        import pandas as pd

        scorer, features = self._fitted.scorer, self.encode(X)
        scores = scorer.scores(features, {})
        found = in_blocks(functools.partial(_diagnose, scorer.method, scorer.params), features)
        excess = in_blocks(_excess_by_view, features) * scorer.range_weight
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

    def explain(self, X: Any, top: int = 3, **given: Any) -> "pd.DataFrame":
        """The `top` reasons for each row's score: row, view, column, observed, expected and share.

        `expected` is what the row's other views predict.
        """
        reasons = super().explain(X, top, **given)
        reasons.insert(1, "view", [view for view, _ in reasons["column"]])
        return reasons.assign(column=[column for _, column in reasons["column"]])

    @abc.abstractmethod
    def _model(self) -> ViewModel:
        """The model that the settings describe."""

    @abc.abstractmethod
    def _hyper(self) -> dict[str, float]:
        """The model's own continuous settings."""

    def _typed(self, X: Any) -> Source:
        return read_training_views(X, self.views, self.column_types)

    def _automatic_cut(self, fitted: Fitted) -> float:
        if not fitted.trained.method.calibrated:  # type: ignore[attr-defined]
            return super()._automatic_cut(fitted)
        return float(calibrated_cut(fitted.trained.params.weights))

    def _fit_encoder(self, source: Any) -> Encoder:
        return ViewsEncoder.fit(source)

    def _train(
        self, rng: np.random.Generator, cells: tuple[Cells, ...], **known: Any
    ) -> Training[Trained]:
        aggregate, t = resolve_aggregation(self.aggregation, self.t)
        shared = (
            "reconstruction_weight",
            "cross_weight",
            "input_noise",
            "loss_floor",
            "learning_rate",
        )
        hyper = {name: getattr(self, name) for name in shared} | self._hyper() | {"t": t}
        weights = self._score_weights(hyper)

        summaries = fit.fit_summaries(rng, cells, self.components)
        rows = fit.training_rows(summaries, cells)
        if rows.present.sum(1).max() < 2:
            raise ValueError("no training row has two views, so there is nothing to compare")
        model, count = self._model(), len(rows.present)
        step = fit.train_step(model, aggregate)
        params = model.init(rng, describe_layout(summaries, self.balance_views), rows)
        steps = np.clip(_EPOCHS * count // self.batch_size, _FEWEST_STEPS, _MOST_STEPS)
        convert = functools.partial(fit.training_rows, summaries)
        batches, schedule, _ = feed(self, rng, rows, int(steps), known.get("passes"), convert)
        state, history = yield Run(
            step,
            step.init(rng, params, **hyper),
            batches,
            schedule,
        )

        chosen = sample_rows(rng, rows.present.any(1))
        sample = jax.tree.map(lambda leaf: leaf[chosen], cells)

        def measure(trained: TrainedViews, part: tuple[Cells, ...]) -> Evidence:
            return in_blocks(functools.partial(fit.batch_evidence, model, trained), part)

        calibrated = fit.calibrate(rng, summaries, state, sample, measure)
        scorer = MultiViewScorer(model, self.scoring == "calibrated")
        return Trained(scorer, CalibratedViews(*calibrated, weights), history)

    def _score_weights(self, hyper: dict[str, float]) -> dict[str, Any]:
        trained = {name: hyper.get(f"{name}_weight") for name in PARTS}
        if self.scoring == "loss":
            weights = {name: weight or 0.0 for name, weight in trained.items()}
        else:
            weights = {name: w * (trained[name] != 0) for name, w in _CALIBRATED_WEIGHTS.items()}
        weights |= self.score_weights or {}
        if not any(trained.values()) or not any(weights.values()):
            raise ValueError("every term has weight 0; training and scoring each need at least one")
        return {name: np.asarray(weight, np.float32) for name, weight in weights.items()}


@functools.partial(jax.jit, static_argnums=0)
def _diagnose(scorer: MultiViewScorer, params: CalibratedViews, features: Any) -> Diagnosis:
    with jax.default_matmul_precision("highest"):
        return scorer.diagnose(params, to_cells(features))


@jax.jit
def _excess_by_view(features: Any) -> Any:
    return jnp.stack([view.sum(1) for view in out_of_range(features)], axis=1)

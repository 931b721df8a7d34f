"""Photographs, through a pretrained network."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from mvad_jax.data.encoders.inputs import Reader
from mvad_jax.data.encoders.photographs import FITTED_PHOTOGRAPHS, PhotoEncoder, Photographs
from mvad_jax.data.rows import open_rows
from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.interface import WithCodes
from mvad_jax.detectors.settings import COUNT, MINORITY, PATH, UNSET, Rule, setting
from mvad_jax.fitting import thresholds
from mvad_jax.fitting.fitted import Fitted
from mvad_jax.fitting.plan import Inputs, Plan
from mvad_jax.methods.patches import fit, pooling
from mvad_jax.methods.patches.backbone import Backbone
from mvad_jax.storable import storable

ImageDetector = Detector
"""Another name for `Detector`, which has `residual_map`."""

_BLOCKS = Rule(
    "a sequence of block numbers such as (3, 9, 12)",
    lambda v: isinstance(v, list | tuple) and len(v) > 0 and all(map(COUNT.holds, v)),
)
_THRESHOLD_PHOTOGRAPHS = 2000
_THRESHOLD_HALVINGS = 4


@storable
class PatchDetector(WithCodes, Detector):
    """Finds flaws in photographs, as patches unlike any patch of the normal photographs.

    Unless `contamination` is 0, SRR's vote first keeps suspect photographs out of its memory.

    Args:
        backbone: A safetensors file of DINOv2, as `networks.load_dinov2` describes it. Unset,
            DINOv2-small is fetched on first use. A saved model holds the weights.
        blocks: The backbone's blocks whose patches are compared, from 1. Unset, 3, 9 and 12.
        patches: About how many patches of 14 by 14 pixels a photograph is resized to. Unset,
            from 256 to 784, so that its sides shrink by half at most. Raise it for tiny flaws.
        memory: The number of patches to remember for each block. Unset, 48 for each patch of a
            photograph, up to 16,384.
        anomaly_share: As in `SRR`. 0 keeps every photograph.
    """

    input_kinds: ClassVar[tuple[str, ...]] = ("images",)

    backbone: str | os.PathLike[str] | None = setting(None, PATH | UNSET)
    blocks: Sequence[int] | None = setting(None, _BLOCKS | UNSET)
    patches: int | None = setting(None, COUNT | UNSET)
    memory: int | None = setting(None, COUNT | UNSET)
    anomaly_share: float | None = setting(None, MINORITY | UNSET)

    @property
    def photographs(self) -> str:
        return "always"

    def fit(self, X: Any, y: Any = None, *, labels: Any = None) -> Self:
        """Learn what is normal. `y` is ignored.

        `labels` holds 1 for a known anomaly, 0 for a known normal photograph, and -1 or nothing
        for the rest. Patches like the anomalies' flaws then score higher.
        """
        return self._fit(X, labels)

    def plan(self, inputs: Inputs) -> Plan:
        share = self.contamination if self.anomaly_share is None else self.anomaly_share
        settings = fit.Settings(self.memory, None if isinstance(share, str) else float(share))
        plan = _on_photographs(Plan(fit.fit, settings, _threshold), self)
        # No photograph is compared with itself, so all but the encoder's own can calibrate.
        return plan._replace(rows_to_spare=FITTED_PHOTOGRAPHS)

    @property
    def kept_(self) -> np.ndarray:
        """Whether each photograph given to `fit` could lend patches to the memory."""
        fitted = self.fitted_
        held = fitted.for_scored_rows(fitted.trained.details.kept, True)
        if fitted.sample is None:
            return held
        return np.isin(np.arange(fitted.rows), fitted.sample.rows[held])

    @property
    def anomaly_share_(self) -> float:
        """The share of anomalies, as given or as estimated."""
        return self.fitted_.trained.details.anomaly_share


def photo_features(
    X: Any,
    *,
    by_patch: bool = False,
    backbone: str | os.PathLike[str] | None = None,
    blocks: Sequence[int] | None = None,
    patches: int | None = None,
) -> np.ndarray:
    """What DINOv2 makes of each photograph, for your own code or any detector of tables.

    A row is the class token and then the mean patch token, both after the last of the `blocks`:
    768 numbers. With `by_patch`, it is `(rows, columns, blocks, 384)`. The other arguments are
    those of `PatchDetector`. The grid of patches follows the photographs' typical proportions, so
    rows from two calls compare best if those are the same.
    """
    detector = PatchDetector(backbone=backbone, blocks=blocks, patches=patches)
    detector.check_settings()
    reader = Reader("photo_features", detector.input_kinds, photographs="always")
    rows = open_rows(X, reader, reader.file_shape)
    if not len(rows):
        raise ValueError("there are no photographs")
    some = rows.take(np.arange(0, len(rows), len(rows) // _THRESHOLD_PHOTOGRAPHS + 1))
    encoder = PhotoEncoder.fit(some, Backbone.load(backbone, blocks), patches)

    def features(pixels: np.ndarray) -> np.ndarray:
        whole, parts = encoder.backbone.tokens(pixels)
        return parts if by_patch else np.hstack([whole[:, -1], parts[..., -1, :].mean((1, 2))])

    blocks_of_rows = rows.map(lambda _, photos: np.stack([*encoder.map(features, photos)]))
    return np.concatenate([*blocks_of_rows])


def on_pooled_photographs(plan: Plan, detector: Detector) -> Plan:
    """The plan of a method for tables, on one vector for each photograph."""
    settings = pooling.Settings(plan.fit, plan.settings)
    return _on_photographs(plan._replace(fit=pooling.fit, settings=settings), detector)


def _threshold(fitted: Fitted) -> float:
    """Flaws score not far above good parts, so a cut that no good part passes would find none."""
    return thresholds.automatic_cut(fitted.typical_scores, fitted.rows, _THRESHOLD_HALVINGS)


def _on_photographs(plan: Plan, detector: Detector) -> Plan:
    blocks = detector.get_params().get("blocks")
    encoding = detector.settings_as(_Encoding, blocks=blocks and tuple(blocks))
    return plan._replace(encoder=encoding, threshold_rows=_THRESHOLD_PHOTOGRAPHS)


@dataclasses.dataclass(frozen=True)
class _Encoding:
    """Equal ones let the fits of a sweep share one pass through the backbone."""

    backbone: str | os.PathLike[str] | None = None
    blocks: tuple[int, ...] | None = None
    patches: int | None = None
    progress: bool = True

    def __call__(self, photos: Photographs) -> PhotoEncoder:
        backbone = Backbone.load(self.backbone, self.blocks)
        return PhotoEncoder.fit(photos, backbone, self.patches, self.progress).reduced(photos)

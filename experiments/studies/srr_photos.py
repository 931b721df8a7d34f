"""What the SRR paper claims, on photographs: accuracy against the share of defects in training."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

import mvad_jax as mv
from experiments.contamination import PERCENT_LABEL, by_share
from experiments.figures import curves, legend, panels
from experiments.photographs import Parts, sets_of_parts
from experiments.study import Study, summarise
from experiments.tables import Labelled
from mvad_jax.data.encoders.photographs import Photographs
from mvad_jax.data.files.images import find_images
from mvad_jax.fitting.plan import Inputs
from mvad_jax.methods.template import Trained, TrainingData

SEEDS = 1
SHARES = (0, 0.1, 0.2)
CUTPASTE_SHAPE = (64, 64, 3)


@dataclasses.dataclass
class OnFeatures:
    """A detector's method on encoded photographs, so that each passes the backbone only once."""

    detector: mv.Detector
    random_state: int

    def fit(self, features: np.ndarray) -> Self:
        plan, rng = (
            self.detector.plan(Inputs("photographs")),
            np.random.default_rng(self.random_state),
        )
        fit: Any = plan.fit(rng, TrainingData.of(features), plan.settings)
        self.trained = fit if isinstance(fit, Trained) else mv.training.complete(fit)
        return self

    def decision_function(self, features: np.ndarray) -> np.ndarray:
        return self.trained.scores(features)


def run(study: Study) -> None:
    runs = study.runs(run for parts in sets_of_parts(study) for run in _runs(study, parts))
    aurocs = summarise(runs, ["set", "percent"], columns="detector")
    study.table("auroc", aurocs)
    names = runs["set"].unique()
    figure, all_axes = panels(len(names), size=(4.6, 4.4))
    for axes, name in zip(all_axes, names, strict=True):
        curves(axes, aurocs.part(name), title=name, xlabel=PERCENT_LABEL, ylabel="AUROC")
    legend(figure, 3)
    study.figure("by_share", figure)


def _runs(study: Study, parts: Parts) -> Iterator[dict[str, Any]]:
    photos = Photographs(find_images(parts.train + parts.good + parts.defective))
    truth = (np.arange(len(photos)) >= len(parts.train + parts.good)).astype(int)
    plan = mv.PatchDetector(**parts.settings).plan(Inputs("photographs"))
    features = Labelled(parts.name, plan.encoder(photos[truth == 0]).encode(photos), truth)
    small = photos.at((16, 16, 3) if study.quick else CUTPASTE_SHAPE).inputs
    pixels = Labelled(parts.name, small, truth)
    shares = SHARES[-1:] if study.quick else SHARES
    for suffix, share in [("", 0), (", refined", None)][study.quick :]:
        on_backbone = {
            "Patches": mv.PatchDetector(anomaly_share=share),
            "Pooled backbone": mv.SRR(representation="backbone", anomaly_share=share),
        }
        built = {n + suffix: functools.partial(OnFeatures, d) for n, d in on_backbone.items()}
        yield from by_share(study.seeds, features, built, shares)
        settings = {"anomaly_share": share, "epochs": 1 if study.quick else 30}
        cutpaste = functools.partial(mv.SRR, representation="cutpaste", **settings)
        yield from by_share(study.seeds, pixels, {f"CutPaste{suffix}": cutpaste}, shares)

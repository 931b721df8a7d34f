"""Flaws in photographs: from good parts, by pixel, from a pile, and after a review."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from experiments.figures import panels
from experiments.photographs import Parts, sets_of_parts
from experiments.study import Study, summarise
from mvad_jax.report.heat_maps import overlay

SEEDS = 1
RATES = (0.01, 0.05)
SHOWN, REVIEWED = 10, 20


def run(study: Study) -> None:
    runs = study.runs(
        {"set": parts.name, "seed": seed, "measure": measure, "value": value}
        for parts in sets_of_parts(study)
        for seed in study.seeds
        for measures in (_from_good_parts(study, parts, seed), _from_a_pile(parts, seed))
        for measure, value in measures
    )
    study.table("measures", summarise(runs, "measure", "value", columns="set"))


def _from_good_parts(study: Study, parts: Parts, seed: int) -> Iterator[tuple[str, float]]:
    rates = (0.2,) if study.quick else RATES
    settings = {"contamination": 0, "false_alarm_rate": rates[0], "random_state": seed}
    detector = mv.AutoDetector(**settings, **parts.settings).fit(parts.train)
    test = detector.open(parts.good + parts.defective).source
    scores, truth = detector.decision_function(test), np.arange(len(test)) >= len(parts.good)
    yield "AUROC, from good parts", roc_auc_score(truth, scores)
    for rate in rates:
        flags = scores > detector.set_threshold(false_alarm_rate=rate).threshold_
        yield f"false alarms at {rate:.0%}", flags[~truth].mean()
        yield f"defects found at {rate:.0%}", flags[truth].mean()
    if parts.masks.exists():
        yield "AUROC by pixel", np.mean([*_by_pixel(parts, detector.residual_map(test[truth]))])
    alarms = np.argsort(-scores[~truth])[:SHOWN]
    defects = np.random.default_rng(seed).permutation(np.flatnonzero(truth))[:SHOWN]
    _draw(study, parts.name, detector, test, scores, np.r_[defects, alarms])

    rows = detector.review_queue(test, min(REVIEWED, len(test) // 2))
    after = detector.feedback(test[rows], truth[rows]).decision_function(test)
    rest = np.delete(np.arange(len(test)), rows)
    yield "AUROC of the unreviewed, before verdicts", roc_auc_score(truth[rest], scores[rest])
    yield "AUROC of the unreviewed, after verdicts", roc_auc_score(truth[rest], after[rest])


def _from_a_pile(parts: Parts, seed: int) -> Iterator[tuple[str, float]]:
    """About a tenth of it is defective."""
    few = parts.defective[:: len(parts.defective) * 9 // len(parts.train)]
    detector = mv.AutoDetector(random_state=seed, **parts.settings).fit(parts.train + few)
    truth = np.arange(detector.training_rows_) >= len(parts.train)
    yield "AUROC in a pile", roc_auc_score(truth, detector.decision_scores_)
    yield "its false alarms", detector.labels_[~truth].mean()
    yield "its defects found", detector.labels_[truth].mean()
    yield "its defects kept out of the memory", 1 - detector.kept_[truth].mean()


def _by_pixel(parts: Parts, maps: np.ndarray) -> Iterator[float]:
    for file, heat in zip(parts.defective, maps, strict=True):
        with Image.open(parts.masks / f"{file.stem}.png") as image:
            mask = np.asarray(image.resize(heat.shape[::-1], Image.Resampling.NEAREST)) > 0
        if 0 < mask.mean() < 1:
            yield roc_auc_score(mask.ravel(), heat.ravel())


def _draw(
    study: Study, name: str, detector: Any, test: Any, scores: np.ndarray, rows: np.ndarray
) -> None:
    """Defects drawn by chance in the upper half, and the highest good parts in the lower."""
    figure, all_axes = panels(SHOWN // 2, 4, size=(3.2, 1.9))
    for axes, row, heat in zip(all_axes, rows, detector.residual_map(test[rows]), strict=True):
        pixels = detector.encoder_.picture(test, row, 400)
        axes.imshow(np.hstack([overlay(pixels, heat, strength) for strength in (0, 1)]))
        axes.set_title(f"{scores[row]:.2f}", size=9)
        axes.set_axis_off()
    study.figure(name, figure)

"""The six VAEs, each spotting a class that was left out: AUROC, accuracy and training time."""

import argparse
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import mvad_jax as mv
from experiments.images import ImageSet, LeftOut, image_sets, labelled_images, leave_out
from experiments.study import Study

MODELS = (mv.VAE, mv.BetaVAE, mv.FactorVAE, mv.RFVAE, mv.CVAE, mv.DCVAE)

_CLASSES_LEFT_OUT = 3
_FALSE_ALARM_RATE = 0.1


def run(study: Study) -> None:
    compare(study, image_sets(study, "mnist", "fashion_mnist", "kmnist"))


def compare(study: Study, sets: Iterable[ImageSet]) -> None:
    records = []
    for images in sets:
        classes = np.unique(images.classes)
        spaced = classes[np.linspace(0, len(classes) - 1, _CLASSES_LEFT_OUT).astype(int)]
        for unseen in spaced[: 1 if study.quick else None]:
            task = leave_out(images, unseen)
            for model in (mv.BetaVAE, mv.DCVAE) if study.quick else MODELS:
                run_of = {"set": images.name, "model": model.__name__, "left out": unseen}
                records.append(run_of | _measure(model, task))
    results = pd.DataFrame(records).set_index(["set", "model", "left out"])
    means = results.groupby(["set", "model"], sort=False).mean()
    study.table("by_class", results)
    study.table("means", means)

    figure = Figure(figsize=(12, 3.8), layout="constrained")
    measures = ("AUROC", "balanced accuracy", "CPU seconds")
    for axes, measure in zip(figure.subplots(1, 3), measures, strict=True):
        bars = means[measure].unstack(sort=False)
        bars.plot.bar(ax=axes, rot=0, width=0.85, title=measure, xlabel="", legend=False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    study.figure("means", figure)


def _measure(model: type[mv.Detector], task: LeftOut) -> dict[str, float]:
    detector = model(contamination=0, false_alarm_rate=_FALSE_ALARM_RATE)
    known = {"condition": task.train_classes} if model in (mv.CVAE, mv.DCVAE) else {}
    wall, processor = time.perf_counter(), time.process_time()
    detector.fit(task.train, **known)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    scores = detector.decision_function(task.test)
    flags = scores > detector.threshold_
    return {
        "AUROC": roc_auc_score(task.truth, scores),
        "accuracy": np.mean(flags == task.truth),
        "balanced accuracy": balanced_accuracy_score(task.truth, flags),
        "seconds": wall,
        "CPU seconds": processor,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m experiments.studies.vae", description=__doc__)
    parser.add_argument("sources", nargs="+", help="labelled images, such as tfds:emnist")
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument("--quick", action="store_true", help="two models and one class")
    options = parser.parse_args()
    sets = (labelled_images(source, source) for source in options.sources)
    compare(Study("vae", Path(), options.out, options.quick), sets)

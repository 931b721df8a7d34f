"""The six VAEs, each spotting a class that was left out: accuracy, time, codes and pictures."""

import argparse
import itertools
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import mvad_jax as mv
from experiments import portraits
from experiments.figures import dots, legend, panels
from experiments.images import ImageSet, LeftOut, image_sets, labelled_images, leave_out
from experiments.study import Study, summarise

SEEDS = 1
MODELS = (mv.VAE, mv.BetaVAE, mv.FactorVAE, mv.RFVAE, mv.CVAE, mv.DCVAE)

_CLASSES_LEFT_OUT = 3
_FALSE_ALARM_RATE = 0.1


def run(study: Study) -> None:
    compare(study, image_sets(study, "mnist", "fashion_mnist", "kmnist"))


def compare(study: Study, sets: Iterable[ImageSet]) -> None:
    runs = study.runs(_runs(study, sets))
    measures = ["AUROC", "accuracy", "balanced accuracy", "final KL", "seconds", "CPU seconds"]
    study.table("means", summarise(runs, ["set", "model"], measures))
    study.table("auroc_by_class", summarise(runs, ["set", "left out"], columns="model"))

    figure, axes = panels(3, size=(3.8, 4), sharey=True)
    for panel, measure in zip(axes, ("AUROC", "balanced accuracy", "CPU seconds"), strict=True):
        dots(panel, summarise(runs, "model", measure, "set"), xlabel=measure)
    axes[-1].set_xlim(0, 1.1 * axes[-1].get_xlim()[1])
    legend(figure)
    study.figure("means", figure)


def _runs(study: Study, sets: Iterable[ImageSet]) -> Iterator[dict]:
    pictured = False
    for images in sets:
        classes = np.unique(images.classes)
        spaced = classes[np.linspace(0, len(classes) - 1, _CLASSES_LEFT_OUT).astype(int)]
        for unseen, seed in itertools.product(spaced[: 1 if study.quick else None], study.seeds):
            task = leave_out(images, unseen)
            settings = {"contamination": 0, "false_alarm_rate": _FALSE_ALARM_RATE}
            models = (mv.BetaVAE, mv.DCVAE) if study.quick else MODELS
            detectors = {m.__name__: m(random_state=seed, **settings) for m in models}
            for name, detector in detectors.items():
                run = {"set": images.name, "model": name, "left out": unseen, "seed": seed}
                yield run | _fit_and_measure(detector, task)
            if not pictured:
                study.figure("reconstructions", portraits.reconstructions(detectors, task))
                study.figure("codes", portraits.codes(detectors, task))
                study.figure("manifolds", portraits.manifolds(detectors, task))
                pictured = True


def _fit_and_measure(detector: mv.Detector, task: LeftOut) -> dict[str, float]:
    known = {"condition": task.train_classes} if isinstance(detector, mv.CVAE | mv.DCVAE) else {}
    wall, processor = time.perf_counter(), time.process_time()
    detector.fit(task.train, **known)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    scores = detector.decision_function(task.test)
    flags = scores > detector.threshold_
    return {
        "AUROC": roc_auc_score(task.truth, scores),
        "accuracy": np.mean(flags == task.truth),
        "balanced accuracy": balanced_accuracy_score(task.truth, flags),
        "final KL": detector.history_["kl"][-1],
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
    compare(Study("vae", Path(), options.out, options.quick, SEEDS), sets)

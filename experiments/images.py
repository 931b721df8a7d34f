"""Labelled image sets for the studies, and the task of spotting a class that was left out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits

from experiments.study import Study
from mvad_jax.data.opening import read_dataset

MOST_IMAGES = 10_000

_CLASS_COLUMNS = ("label", "y", "folder")


class ImageSet(NamedTuple):
    name: str
    images: np.ndarray
    classes: np.ndarray


class LeftOut(NamedTuple):
    """The first 70% of a set without one class, and the last 30%, where that class is odd."""

    train: np.ndarray
    train_classes: np.ndarray
    test: np.ndarray
    test_classes: np.ndarray
    truth: np.ndarray


def image_sets(study: Study, *names: str) -> Iterator[ImageSet]:
    """The test splits of these sets or, in a quick run, the digits that scikit-learn ships."""
    if study.quick:
        digits = load_digits()
        yield ImageSet("digits", (15 * digits.images[:600]).astype(np.uint8), digits.target[:600])
        return
    for name in names:
        yield labelled_images(name, str(study.file(f"images/{name}_test.npz")))


def leave_out(images: ImageSet, unseen: object) -> LeftOut:
    cut = len(images.classes) * 7 // 10
    (train, test), (known, hidden) = np.split(images.images, [cut]), np.split(images.classes, [cut])
    return LeftOut(train[known != unseen], known[known != unseen], test, hidden, hidden == unseen)


def flat(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1) / np.float32(255)


def labelled_images(name: str, source: str) -> ImageSet:
    """At most `MOST_IMAGES` of any source that has classes, such as "tfds:emnist"."""
    dataset = read_dataset(source)
    columns = [dataset.columns[name] for name in _CLASS_COLUMNS if name in dataset.columns]
    if not (dataset.holds_images and columns):
        raise SystemExit(f"{source} is not a set of labelled images")
    rows = np.arange(len(dataset))
    # A folder, for one, is sorted by class.
    if len(rows) > MOST_IMAGES or np.mean(columns[0][1:] == columns[0][:-1]) > 0.5:
        rows = np.random.default_rng(0).permutation(rows)[:MOST_IMAGES]
    return ImageSet(name, dataset.inputs[rows], columns[0][rows])

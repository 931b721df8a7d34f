"""Small data sets, written to disk by TFDS itself."""

import io

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image


class PillowImage(tfds.features.Image):
    """Stored exactly as TFDS's own image feature is, whose encoder needs TensorFlow."""

    def encode_example(self, pixels):
        file = io.BytesIO()
        Image.fromarray(np.squeeze(pixels)).save(file, "PNG")
        return file.getvalue()

    @property
    def _fully_qualified_class_name(self):
        return f"{tfds.features.Image.__module__}.Image"


def builder_class(dataset, features, splits, keys=None, version="1.0.0", config=None):
    """`splits` is a function of the download manager that gives each split's records."""

    class Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        name = dataset
        VERSION = tfds.core.Version(version)
        BUILDER_CONFIGS = (tfds.core.BuilderConfig(name=config),) if config else ()

        def _info(self):
            described = tfds.features.FeaturesDict(features)
            return tfds.core.DatasetInfo(
                builder=self, features=described, supervised_keys=keys, disable_shuffling=True
            )

        def _split_generators(self, manager):
            return {split: self._generate_examples(rows) for split, rows in splits(manager).items()}

        def _generate_examples(self, rows):
            yield from enumerate(rows)

    return Builder


def prepare(folder, dataset, features, splits, file_format="array_record", **options):
    builder = builder_class(dataset, features, lambda manager: splits, **options)(data_dir=folder)
    builder.download_and_prepare(file_format=file_format)


def prepare_images(folder, dataset, images, labels, names=None, shape=None, **options):
    """A labelled image set with a "train" split, and its first five examples as "test"."""
    classes = {"names": names} if names else {"num_classes": max(labels) + 1}
    features = {
        "image": PillowImage(shape=shape or np.atleast_3d(images[0]).shape),
        "label": tfds.features.ClassLabel(**classes),
    }
    rows = [{"image": image, "label": label} for image, label in zip(images, labels, strict=True)]
    splits = {"train": rows, "test": rows[:5]}
    prepare(folder, dataset, features, splits, keys=("image", "label"), **options)

"""Writes the data set beside this file as TFDS does by default, which needs TensorFlow."""

from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds

IMAGES = np.arange(10 * 6, dtype=np.uint8).reshape(10, 2, 3, 1)


class Tiles(tfds.core.GeneratorBasedBuilder, skip_registration=True):
    name = "tiles"
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "image": tfds.features.Image(shape=IMAGES.shape[1:]),
            "label": tfds.features.ClassLabel(names=["even", "odd"]),
            "weight": np.float32,
            "note": tfds.features.Text(),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "label"),
            disable_shuffling=True,
        )

    def _split_generators(self, manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        for at, image in enumerate(IMAGES):
            yield at, {"image": image, "label": at % 2, "weight": at / 4, "note": f"é{at}"}


if __name__ == "__main__":
    three_shards = tfds.download.DownloadConfig(num_shards=3)
    Tiles(data_dir=Path(__file__).parent).download_and_prepare(download_config=three_shards)

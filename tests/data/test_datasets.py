import numpy as np
import pytest

from mvad_jax.data.datasets import names_dataset, read_dataset
from mvad_jax.data.inputs import read_training_input

IMAGES = np.arange(60, dtype=np.uint8).reshape(5, 4, 3)


def test_an_archive_gives_its_images_and_its_vectors_as_columns(tmp_path):
    np.savez(tmp_path / "set.npz", X=IMAGES, y=np.arange(5)[:, None], classes=np.arange(2))
    dataset = read_dataset(tmp_path / "set.npz")
    np.testing.assert_array_equal(dataset.inputs, IMAGES)
    assert {k: v.tolist() for k, v in dataset.columns.items()} == {"y": [0, 1, 2, 3, 4]}


def test_a_detector_of_tables_gets_a_column_for_each_pixel(tmp_path):
    np.save(tmp_path / "set.npy", IMAGES)
    table = read_training_input(str(tmp_path / "set.npy"), "DERM", ["table"], None)
    np.testing.assert_array_equal(table.numbers, IMAGES.reshape(5, 12))
    images = read_training_input(tmp_path / "set.npy", "RDA", ["table", "images"], None)
    assert images.shape == (5, 4, 3, 1)


def test_a_bad_array_file_is_named(tmp_path):
    (tmp_path / "text.npy").write_text("not an array")
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    for name in ("text.npy", "objects.npy", "missing.npz"):
        with pytest.raises(ValueError, match=f"cannot read .*{name}"):
            read_dataset(tmp_path / name)


def test_tables_and_arrays_are_not_taken_for_names(tmp_path):
    assert all(map(names_dataset, ["tfds:mnist", tmp_path, "a.NPZ", ["a.png", "b.jpg"]]))
    assert not any(map(names_dataset, ["a.csv", IMAGES, [], ["red", "green"], [[1, 2]], {"a": 1}]))

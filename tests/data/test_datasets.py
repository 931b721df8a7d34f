import numpy as np
import pytest
import scipy.io
import scipy.sparse

import mvad_jax as mv
from mvad_jax.data.opening import names_dataset, read_dataset

IMAGES = np.arange(60, dtype=np.uint8).reshape(5, 4, 3)


def test_an_archive_gives_its_images_and_its_vectors_as_columns(tmp_path):
    np.savez(tmp_path / "set.npz", X=IMAGES, y=np.arange(5)[:, None], classes=np.arange(2))
    dataset = read_dataset(tmp_path / "set.npz")
    np.testing.assert_array_equal(dataset.inputs, IMAGES)
    assert {k: v.tolist() for k, v in dataset.columns.items()} == {"y": [0, 1, 2, 3, 4]}


def test_the_only_stack_in_an_archive_needs_no_special_name(tmp_path):
    np.savez(tmp_path / "one.npz", pictures=IMAGES, kind=np.arange(5))
    assert list(read_dataset(tmp_path / "one.npz").columns) == ["kind"]
    np.savez(tmp_path / "two.npz", train=IMAGES, test=IMAGES)
    with pytest.raises(ValueError, match=r"name it X\. The arrays are: train, test"):
        read_dataset(tmp_path / "two.npz")


def test_a_matlab_file_may_hold_a_sparse_table(tmp_path):
    scipy.io.savemat(tmp_path / "odds.mat", {"X": scipy.sparse.eye(3), "y": [[0], [1], [0]]})
    dataset = read_dataset(tmp_path / "odds.mat")
    np.testing.assert_array_equal(dataset.inputs, np.eye(3))
    assert dataset.columns["y"].tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("stored", "beside", "expected"),
    [
        ({"X": IMAGES[:, :, 0].T}, "y", IMAGES[:, :, 0]),
        ({"fea": IMAGES.transpose(1, 2, 0)}, "gnd", IMAGES),
        ({"X": IMAGES[:, :, 0].T}, "mean", IMAGES[:, :, 0].T),
        ({"X": np.eye(5, k=1)}, "y", np.eye(5, k=1)),
    ],
)
def test_labels_tell_which_way_round_the_examples_lie(tmp_path, stored, beside, expected):
    scipy.io.savemat(tmp_path / "set.mat", stored | {beside: np.arange(5)})
    np.testing.assert_array_equal(mv.read_dataset(tmp_path / "set.mat").inputs, expected)


def test_a_detector_of_tables_gets_a_column_for_each_pixel(tmp_path):
    np.save(tmp_path / "set.npy", IMAGES)
    table = mv.GDE().read(str(tmp_path / "set.npy"))
    np.testing.assert_array_equal(table.numbers, IMAGES.reshape(5, 12))
    images = mv.RDA().read(tmp_path / "set.npy")
    assert images.shape == (5, 4, 3, 1)


def test_a_bad_array_file_is_named(tmp_path):
    (tmp_path / "text.npy").write_text("not an array")
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    (tmp_path / "text.mat").write_text("not an array" * 30)
    (tmp_path / "empty.mat").touch()
    (tmp_path / "hdf5.mat").write_bytes(b"MATLAB 7.3".ljust(124) + b"\x00\x02IM")
    for name in ("text.npy", "objects.npy", "missing.npz", "text.mat", "empty.mat", "hdf5.mat"):
        with pytest.raises(ValueError, match=f"cannot read .*{name}") as error:
            read_dataset(tmp_path / name)
        assert "pickle" not in str(error.value)
    assert "save it with -v7" in str(error.value)


def test_tables_and_arrays_are_not_taken_for_names(tmp_path):
    assert all(map(names_dataset, ["tfds:mnist", tmp_path, "a.NPZ", ["a.png", "b.jpg"]]))
    assert not any(map(names_dataset, ["a.csv", IMAGES, [], ["red", "green"], [[1, 2]], {"a": 1}]))

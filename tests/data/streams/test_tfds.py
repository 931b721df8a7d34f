import importlib.util
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import requests
import tensorflow_datasets as tfds

import mvad_jax as mv
from mvad_jax.data.opening import load_tfds, read_dataset
from mvad_jax.data.streams import tfrecord
from mvad_jax.data.streams.tfds import RECIPES
from mvad_jax.testing import samples
from tests.prepared import builder_class, prepare, prepare_images


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("name", RECIPES)
def test_each_recipe_reads_data_prepared_where_the_stock_builder_looks(folder, name):
    stock = tfds.builder(RECIPES[name].name)
    shape, names = stock.info.features["image"].shape, stock.info.features["label"].names
    images = np.random.default_rng(0).integers(0, 256, (7, *shape), np.uint8)
    place = {"version": str(stock.version), "config": stock.info.config_name}
    prepare_images(folder, name, images, range(7), names or list("abcdefghij"), **place)

    dataset = read_dataset(f"tfds:{name}")
    np.testing.assert_array_equal(
        dataset.inputs, images.swapaxes(1, 2) if name == "emnist" else images
    )
    second = {"fashion_mnist": "Trouser", "kmnist": "ki", "mnist": 1, "emnist": 1}
    assert name == "cifar10" or dataset.columns["label"][1] == second[name]
    assert len(read_dataset(f"tfds:{name}@test[:3]")) == 3


def test_images_of_mixed_sizes_are_brought_to_one(folder):
    images = [np.full((*size, 3), [9, 90, 200], np.uint8) for size in [(4, 6), (4, 6), (9, 5)]]
    prepare_images(folder, "photos", images, [0, 1, 0], shape=(None, None, 3))
    np.testing.assert_array_equal(load_tfds("photos", data_dir=folder).inputs, [images[0]] * 3)
    assert load_tfds("photos", shape=(8, 8)).inputs.shape == (3, 8, 8, 3)


def test_other_features_become_a_table_without_the_target(folder):
    features = {
        "sensor": {"reading": tfds.features.Tensor(shape=(2,), dtype=np.float32), "on": np.bool_},
        "city": tfds.features.ClassLabel(names=["Oslo", "Lima"]),
        "note": tfds.features.Text(),
        "trace": tfds.features.Sequence(np.int64),
        "broken": np.int64,
    }
    sensor = {"reading": [1.5, 2.5], "on": True}
    row = {"sensor": sensor, "city": "Lima", "note": "é", "trace": [1, 2], "broken": 1}
    prepare(folder, "sensors", features, {"only": [row]}, keys=("sensor", "broken"))
    with pytest.warns(mv.DataWarning, match="no fixed width: trace"):
        dataset = load_tfds("sensors")
    readings = {"sensor/reading_0": 1.5, "sensor/reading_1": 2.5}
    assert dataset.inputs.to_pylist() == [
        {"city": "Lima", "note": "é", "sensor/on": True} | readings
    ]
    assert dataset.columns["label"].tolist() == [1]


@pytest.mark.parametrize("detector", ["RDA", "GDE"])
@pytest.mark.parametrize("kind", ["table", "images"])
def test_detectors_fit_and_score_by_name(folder, detector, kind):
    x, _ = (samples.stripes if kind == "images" else samples.plane)(400, 12)
    x = x if kind == "images" else x.astype(np.float32)  # TFDS keeps no more.
    feature = tfds.features.Tensor(shape=x.shape[1:], dtype=x.dtype.type)
    prepare(folder, "parts", {"x": feature}, {"train": [{"x": row} for row in x]})
    fitted = getattr(mv, detector)().fit("tfds:parts")
    direct = getattr(mv, detector)().fit(x if detector == "RDA" else x.reshape(len(x), -1))
    np.testing.assert_array_equal(fitted.decision_scores_, direct.decision_scores_)
    scores = fitted.decision_function("tfds:parts@train[:9]")
    np.testing.assert_allclose(scores, fitted.decision_scores_[:9], rtol=1e-4)


def register(monkeypatch, splits, feature=np.int64):
    builder = builder_class("own", {"x": feature}, splits)
    monkeypatch.setitem(tfds.core.registered._DATASET_REGISTRY, "own", builder)


def test_a_builder_of_your_own_is_prepared_once_and_prints_nothing(monkeypatch, capsys):
    runs = []
    register(monkeypatch, lambda manager: runs.append(1) or {"train": [{"x": 4}]})
    assert [load_tfds("own").inputs.to_pylist() for _ in range(2)] == [[{"x": 4}]] * 2
    assert (runs, capsys.readouterr().out) == ([1], "")


@pytest.fixture
def tiles(folder):
    """Ten images in three TFRecord shards, written by TFDS and TensorFlow."""
    return shutil.copytree(Path(__file__).parent / "tfrecord" / "tiles", folder / "tiles")


@pytest.mark.parametrize(
    ("split", "rows"), [("train", range(10)), ("train[2:8]+train[:1]", [2, 3, 4, 5, 6, 7, 0])]
)
def test_tfrecord_is_read_without_tensorflow(tiles, split, rows):
    dataset, rows = read_dataset(f"tfds:tiles@{split}"), np.array(rows)
    np.testing.assert_array_equal(dataset.inputs, np.arange(60).reshape(10, 2, 3, 1)[rows])
    assert {name: cells.tolist() for name, cells in dataset.columns.items()} == {
        "label": [("even", "odd")[row % 2] for row in rows],
        "weight": (rows / 4).tolist(),
        "note": [f"é{row}" for row in rows],
    }
    picked = mv.stream(f"tfds:tiles@{split}")[np.array([6, 0, 6, 3])]
    np.testing.assert_array_equal(picked.inputs, dataset.inputs[[6, 0, 6, 3]])


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-9], lambda b: b"\1" + b[1:], lambda b: b[:40] + b"?" + b[41:]],
)
def test_a_damaged_tfrecord_shard_is_named(tiles, damage):
    (shard,) = tiles.rglob("*00001-of*")
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.raises(ValueError, match="00001-of-00003 is damaged"):
        read_dataset("tfds:tiles")


def test_shards_are_written_byte_for_byte_as_tensorflow_writes_them(tiles, folder):
    (shard,) = tiles.rglob("*00001-of*")
    tfrecord.Writer().write(
        folder / "copy", enumerate(tfrecord._Shard(tfds.core.Path(shard)).read(np.arange(4)))
    )
    assert (folder / "copy").read_bytes() == shard.read_bytes()


def test_a_slice_that_tfds_would_ignore_is_refused(folder):
    prepare(folder, "counts", {"x": np.int64}, {"train": [{"x": 1}] * 9}, file_format="parquet")
    assert len(load_tfds("counts")) == 9
    with pytest.raises(ValueError, match="gives 9 examples from parquet files, not 3"):
        load_tfds("counts", "train[:3]")


def test_without_array_record_data_is_prepared_as_tfrecord(folder, monkeypatch):
    prepare(folder, "counts", {"x": np.int64}, {"train": [{"x": 1}]})
    monkeypatch.setitem(sys.modules, "array_record", None)
    register(monkeypatch, lambda manager: {"train": [{"x": x} for x in range(250)]})
    assert load_tfds("own", "train[95:205]").inputs["x"].to_pylist() == list(range(95, 205))
    assert list(folder.glob("own/*/*.tfrecord*"))
    with pytest.raises(ValueError, match="as array_record, which is not installed"):
        load_tfds("counts")


@pytest.mark.skipif(bool(importlib.util.find_spec("tensorflow")), reason="it would download")
def test_preparing_without_tensorflow_names_the_extra(monkeypatch):
    message = r"needs TensorFlow and the network.*mvad_jax\[tfds\]"
    with pytest.raises(ValueError, match=f"tfds:mnist .*{message}"):
        load_tfds("mnist")
    rows = [{"x": np.zeros((2, 2, 1), np.uint8)}]
    register(monkeypatch, lambda manager: {"train": rows}, tfds.features.Image(shape=(2, 2, 1)))
    with pytest.raises(ValueError, match=message):
        load_tfds("own")


def test_a_failed_download_says_that_the_network_is_needed(monkeypatch):
    def offline(manager):
        raise requests.ConnectionError

    register(monkeypatch, offline)
    with pytest.raises(ValueError, match=r"needs the network.*mvad_jax\[tfds\]"):
        load_tfds("own")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("tfds:no_such_set", "tfds:no_such_set is neither"),
        ("tfds:emnist/roman", "cannot open tfds:emnist/roman"),
        ("tfds:", "cannot open tfds:"),
        ("tfds:counts@tset", r"split 'tset' of tfds:counts.*\['train'\]"),
    ],
)
def test_a_bad_name_is_a_one_line_error(folder, source, message):
    prepare(folder, "counts", {"x": np.int64}, {"train": [{"x": 1}]})
    with pytest.raises(ValueError, match=message) as error:
        read_dataset(source)
    assert "\n" not in str(error.value)

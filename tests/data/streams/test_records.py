import grain
import numpy as np
import pytest
import tensorflow_datasets as tfds
from numpy.testing import assert_array_equal

import mvad_jax as mv
from mvad_jax.data.opening import open_input
from mvad_jax.data.streams.blocks import joined
from mvad_jax.testing import samples
from tests.prepared import prepare_images

ROWS = np.arange(120.0).reshape(40, 3)
SOURCE = grain.MapDataset.source(list(ROWS))


class OwnSource:
    def __len__(self):
        return len(ROWS)

    def __getitem__(self, row):
        return ROWS[row]


def loader(epochs=1, operations=()):
    sampler = grain.samplers.IndexSampler(40, grain.sharding.NoSharding(), num_epochs=epochs)
    return grain.DataLoader(data_source=OwnSource(), sampler=sampler, operations=operations)


def in_blocks(source):
    stream = mv.stream(source, memory=30_000)
    assert stream.block_rows < len(stream)
    return joined([block for _, block in stream.blocks()])


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        (SOURCE, ROWS),
        (OwnSource(), ROWS),
        (SOURCE.to_iter_dataset(), ROWS),
        (SOURCE.filter(lambda row: row[0] % 2 == 0), ROWS[::2]),
        (SOURCE.repeat()[:50], np.vstack([ROWS, ROWS[:10]])),
        (loader(), ROWS),
    ],
    ids=["map", "source", "iter", "filtered", "repeated", "loader"],
)
def test_grain_gives_its_rows_in_order(source, rows):
    assert_array_equal(open_input(source).inputs, rows)
    assert_array_equal(in_blocks(source).inputs, rows)
    assert_array_equal(mv.stream(source)[[17, 3]].inputs, rows[[17, 3]])


def test_a_label_is_never_a_feature_and_a_late_word_is_kept():
    records = [{"size": n if n < 39 else "big", "at": ROWS[n, :2], "label": n} for n in range(40)]
    found = in_blocks(grain.MapDataset.source(records))
    assert found.inputs.names == ["size", "at_0", "at_1"]
    assert found.inputs.columns[0].to_pylist()[-2:] == ["38", "big"]
    assert found.columns["label"].tolist() == list(range(40))
    pairs = mv.stream([(row, 1) for row in ROWS])
    assert (pairs[:2].inputs.shape, pairs.column("label").to_pylist()) == ((2, 3), [1] * 40)


def test_prepared_data_streams_by_name_as_a_source_and_through_grain(tmp_path, monkeypatch):
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))
    images, labels = samples.stripes(30, 3)
    prepare_images(tmp_path, "stripes", images, labels)
    source = tfds.data_source("stripes", split="train")
    for form in ("tfds:stripes", source, grain.MapDataset.source(source)):
        found = in_blocks(form)
        assert_array_equal(found.inputs[..., 0], images)
        assert_array_equal(found.columns["label"], labels)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (SOURCE.batch(4), "batching"),
        (SOURCE.to_iter_dataset().batch(4).map(np.negative), "batching"),
        (loader(operations=[grain.transforms.Batch(4)]), "batching"),
        (SOURCE.repeat().map(np.negative), "without end"),
        (SOURCE.repeat().to_iter_dataset(), "without end"),
        (grain.experimental.RepeatIterDataset(SOURCE.to_iter_dataset()), "without end"),
        (loader(epochs=None), "without end"),
        (iter(ROWS), "only once"),
        (SOURCE.map(np.ndarray.tobytes), "are bytes"),
        (SOURCE[:0], "no records"),
        ("absent.csv", "files that exist"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_rows_is_refused(source, complaint):
    with pytest.raises(ValueError, match=complaint):
        mv.stream(source)

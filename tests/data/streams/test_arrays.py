import itertools

import numpy as np
import pytest

import mvad_jax as mv
from mvad_jax.data.opening import open_input
from mvad_jax.data.streams.shuffling import shuffled_buffers


@pytest.mark.parametrize("mode", ["r+", "c"])
def test_reading_keeps_changes_that_are_not_on_disk(tmp_path, mode):
    np.save(tmp_path / "rows.npy", np.zeros((5000, 2)))
    mapped = np.load(tmp_path / "rows.npy", mmap_mode=mode)
    mapped[:] = 7
    assert all((block == 7).all() for _, block in mv.stream(mapped, memory=1e5).blocks())
    assert (mapped == 7).all()


def test_the_sample_is_bounded_in_rows_and_in_bytes(tmp_path):
    def sparse_file(*shape, dtype=np.float32):
        return open_input(np.memmap(tmp_path / str(shape), dtype, "w+", shape=shape))

    assert sparse_file(10**7, 5).sample_rows == 250_000
    assert sparse_file(10**4, 10**4).sample_rows == 2_000
    assert sparse_file(10**4, 100, 100, 4, dtype=np.uint8).sample_rows == 2_000
    assert type(sparse_file(10**6, 32)) is np.ndarray


def test_each_pass_has_every_row_once_and_each_buffer_is_from_all_over():
    buffers = shuffled_buffers(np.random.default_rng(0), 100_003, 10_000)
    first, second = (list(itertools.islice(buffers, 11)) for _ in range(2))
    for one_pass in (first, second):
        assert np.array_equal(np.sort(np.concatenate(one_pass)), np.arange(100_003))
    assert all(np.bincount(rows // 25_001).min() > len(rows) / 6 for rows in first)
    assert not np.array_equal(first[0], second[0])


def test_views_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="view 'a' has 3, view 'b' has 4"):
        mv.stream({"a": np.zeros((3, 2)), "b": np.zeros((4, 2))})


@pytest.mark.parametrize(
    ("count", "shape", "views"),
    [(8, (9, 9), True), (9, (9, 9), False), (64, (41, 9), True), (65, (41, 9), False)],
)
def test_one_rule_tells_views_from_images_in_memory_and_in_a_stream(count, shape, views):
    parts = list(np.random.default_rng(0).normal(size=(count, *shape)))
    rows = shape[0] if views else count
    assert len(mv.stream(parts)) == len(mv.AutoDetector().read(parts)) == rows

import copy
import errno
import hashlib
import os
import pickle
import struct

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import mvad_jax as mv
from mvad_jax.testing import samples

pytestmark = pytest.mark.xdist_group("DERM")


@pytest.fixture(scope="module")
def detector():
    return mv.DERM(epochs=2).fit(samples.frame())


@pytest.fixture(scope="module")
def saved(detector, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.mvad"
    detector.save(path)
    return path


def with_body(saved, body):
    return saved.read_bytes()[:12] + hashlib.sha256(body).digest() + body


def test_loads_in_a_new_process_without_heavy_imports(detector, saved, new_process):
    source = (
        "import sys, numpy, mvad_jax\n"
        "print(mvad_jax.load(sys.argv[1]).decision_function(numpy.ones((1, 8)))[0])\n"
        "mvad_jax.DERM(epochs=1).fit(numpy.eye(8))\n"
        "heavy = {'pandas', 'pyarrow', 'sklearn', 'matplotlib', 'tensorflow_datasets'}\n"
        "print(*heavy & {*sys.modules})"
    )
    assert new_process(source, saved).split() == [
        str(detector.decision_function(np.ones((1, 8)))[0])
    ]


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 8))
def test_any_flipped_bit_or_truncation_is_refused(saved, place, bit):
    data = bytearray(saved.read_bytes())
    at = int(place**4 * len(data))  # Mostly near the start, where the header is.
    data[at] ^= 1 << bit % 8
    (damaged := saved.with_name("damaged.mvad")).write_bytes(data[:at] if bit == 8 else data)
    with pytest.raises(ValueError, match=r"damaged.mvad.*(damaged|newer)"):
        mv.load(damaged)


def test_newer_and_foreign_files_are_refused(saved, tmp_path):
    data = saved.read_bytes()
    for contents, complaint in [
        (data[:8] + struct.pack("<I", 99) + data[12:], "format version 99.*upgrade"),
        (pickle.dumps(list(range(99))), "not an mvad model"),
        (with_body(saved, msgpack.packb(["Popen", {"args": "x"}])), "cannot read"),
        (with_body(saved, msgpack.packb(["array", "<f4", [10**6] * 2, b"1234"])), "cannot read"),
        (with_body(saved, msgpack.packb(["array", "|O", [1], b"12345678"])), "cannot read"),
        (with_body(saved, b"\xdd\xff\xff\xff\xff"), "cannot read"),
        (with_body(saved, msgpack.packb(5)), "does not hold a detector"),
    ]:
        (tmp_path / "other").write_bytes(contents)
        with pytest.raises(ValueError, match=complaint):
            mv.load(tmp_path / "other")


def test_a_full_disk_leaves_the_earlier_file(detector, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "model.mvad").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model.mvad"):
        detector.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_saving_over_a_private_file_keeps_it_private(detector, tmp_path):
    (path := tmp_path / "model.mvad").touch(0o600)
    detector.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_detector_can_be_copied_to_a_worker(detector):
    for twin in (copy.deepcopy(detector), pickle.loads(pickle.dumps(detector))):
        assert_array_equal(twin.decision_function(samples.frame()), detector.decision_scores_)

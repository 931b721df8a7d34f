import numpy as np
import pytest

from mvad_jax.data.encoders.images import ImageEncoder, read_images
from mvad_jax.data.rows import open_rows

BYTES = np.random.default_rng(0).integers(0, 256, (20, 6, 5, 1), np.uint8)
UNIT = BYTES / 255


def encode(training, new):
    encoder = ImageEncoder.fit(read_images(training))
    return encoder.encode(encoder.read(open_rows(new, encoder.read).source))


@pytest.mark.parametrize("training", [BYTES, UNIT], ids=["bytes", "unit"])
@pytest.mark.parametrize("new", [BYTES, UNIT, BYTES[..., 0], list(BYTES)])
def test_bytes_and_floats_from_0_to_1_can_be_mixed(training, new):
    np.testing.assert_allclose(encode(training, new), UNIT, atol=0.01)


def test_each_float_image_is_read_by_its_own_range():
    mixed = np.concatenate([UNIT[:10], BYTES[10:]])
    np.testing.assert_allclose(encode(BYTES, mixed), UNIT, atol=1e-6)


@pytest.mark.parametrize("images", [BYTES // 128, BYTES > 127, 1.7e9 + UNIT, 2 * UNIT - 1])
def test_any_training_range_is_spread_from_0_to_1(images):
    features = encode(images, images)
    assert (features.dtype, features.min(), features.max()) == (np.float32, 0, 1)


def test_another_shape_is_an_error_that_names_it_and_its_file(tmp_path):
    np.save(tmp_path / "wide.npy", np.zeros((2, 6, 9)))
    with pytest.raises(ValueError, match=r"wide\.npy: .*\(6, 5, 1\) as in training.*\(6, 9, 1\)"):
        encode(BYTES, tmp_path / "wide.npy")
    with pytest.raises(ValueError, match=r"one shape, not \[\(2, 2\), \(3, 3\)\]"):
        encode(BYTES, [np.zeros((2, 2)), np.zeros((3, 3))])

import jax
import numpy as np
from numpy.testing import assert_array_equal

from mvad_jax.methods.srr.model import cut_paste, rotations


def test_rotations_are_quarter_turns_of_the_squared_image():
    turned = np.asarray(jax.jit(rotations)(np.float32([[[1], [2]]])))[..., 0]
    assert_array_equal(turned, [np.rot90([[1, 2], [1, 2]], turns) for turns in range(4)])


def test_cut_paste_moves_one_whole_rectangle():
    image = np.arange(32 * 24, dtype=np.float32).reshape(32, 24, 1)
    keys = jax.random.split(jax.random.key(0), 50)
    shifts = np.asarray(jax.jit(jax.vmap(cut_paste, (0, None)))(keys, image)) - image
    moved = [shift[..., 0] for shift in shifts if shift.any()]
    assert len(moved) > 45
    for shift in moved:
        patch = shift[np.ix_(shift.any(1), shift.any(0))]
        assert len(np.unique(patch)) == 1
        assert 0.01 < patch.size / image.size < 0.2

import jax
import numpy as np
from numpy.testing import assert_allclose

from mvad_jax.losses.multiview import (
    alignment,
    code_distances,
    cross_reconstruction,
    mean_of_others,
)

CODES = np.array([[0.0, 0.0], [3.0, 4.0], [1.0, 0.0]])
LOSSES = np.array([[100.0, 1, 2], [4, 100, 8], [16, 32, 100]])
PRESENCE = np.array([[1, 1, 1], [1, 0, 1], [0, 1, 0], [0, 0, 0]], bool)


def for_each_presence(term, values):
    return jax.jit(jax.vmap(term, (None, 0)))(values, PRESENCE)


def test_distances():
    assert_allclose(code_distances(CODES), [[0, 25, 1], [25, 0, 20], [1, 20, 0]])


def test_alignment_counts_each_present_pair_once():
    assert_allclose(for_each_presence(alignment, CODES), [46, 1, 0, 0])


def test_cross_reconstruction_counts_each_present_pair_both_ways():
    assert_allclose(for_each_presence(cross_reconstruction, LOSSES), [63, 18, 0, 0])


def test_mean_of_others_leaves_out_the_view_itself_and_missing_ones():
    means = for_each_presence(mean_of_others, CODES)
    assert_allclose(means[0], [[2, 2], [0.5, 0], [1.5, 2]])
    assert_allclose(means[1], [[1, 0], [0.5, 0], [0, 0]])
    assert_allclose(means[2], [[3, 4], [0, 0], [3, 4]])
    assert not means[3].any()


def test_a_missing_code_reaches_no_gradient():
    codes = np.where(PRESENCE[1][:, None], CODES, np.nan)
    assert_allclose(jax.grad(alignment)(codes, PRESENCE[1]), [[-2, 0], [0, 0], [2, 0]])

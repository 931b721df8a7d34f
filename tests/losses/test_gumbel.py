import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, softmax

from mvad_jax.losses.gumbel import bin_cross_entropy, gumbel_reconstruction

CHANCES = np.array([[0.5, 0.25, 0.25], [0.1, 0.2, 0.7]])
BINS = np.array([1, 2])


def test_cross_entropy_is_minus_the_log_chance_of_each_bin():
    assert_allclose(bin_cross_entropy(np.log(CHANCES) + 3, BINS), -np.log([0.25, 0.7]), rtol=1e-5)


def test_a_temperature_of_a_half_squares_the_chances():
    expected = -np.log((0.0625 / 0.375) * (0.49 / 0.54))
    assert gumbel_reconstruction(None, np.log(CHANCES), BINS, 0.5) == pytest.approx(expected, 1e-5)


def test_value_and_gradient_with_noise():
    key, logits = jax.random.key(3), np.log(CHANCES)
    tempered = (logits + np.asarray(jax.random.gumbel(key, logits.shape), float)) / 0.7
    value, slope = jax.jit(jax.value_and_grad(gumbel_reconstruction, 1))(key, logits, BINS, 0.7)
    assert value == pytest.approx(-log_softmax(tempered, 1)[[0, 1], BINS].sum(), 1e-5)
    assert_allclose(slope, (softmax(tempered, 1) - np.eye(3)[BINS]) / 0.7, atol=1e-5)


def test_a_cold_sample_picks_a_bin_as_often_as_its_chance():
    keys = jax.random.split(jax.random.key(0), 20_000)
    losses = jax.vmap(gumbel_reconstruction, (0, None, None, None))(
        keys, np.log(CHANCES[1:]), BINS[1:], 1e-3
    )
    assert np.mean(losses < np.log(2)) == pytest.approx(0.7, abs=0.015)


def test_huge_logits_stay_finite():
    logits = jnp.array([[1e4, -1e4]])
    value, slope = jax.value_and_grad(gumbel_reconstruction, 1)(None, logits, jnp.array([1]), 1.0)
    assert value == 2e4
    assert slope.tolist() == [[1, -1]]

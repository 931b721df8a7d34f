import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import norm

from mvad_jax.losses import total_correlation


def estimate(*arguments):
    return float(jax.jit(total_correlation)(*arguments))


def posteriors(mean, deviation, seed=0):
    z = mean + deviation * np.random.default_rng(seed).normal(size=mean.shape)
    return z, mean, np.full(mean.shape, 2 * np.log(deviation))


def test_a_batch_that_is_the_whole_data_set_gives_the_definition():
    z, mean, log_variance = np.random.default_rng(0).normal(size=(3, 6, 3))
    densities = norm.pdf(z[:, None], mean[None], np.exp(log_variance / 2)[None])
    expected = np.mean(np.log(densities.prod(2).mean(1)) - np.log(densities.mean(1)).sum(1))
    assert estimate(z, mean, log_variance, 6) == pytest.approx(expected, abs=1e-5)


def test_a_row_that_overlaps_no_other_weighs_one_part_in_the_data_set():
    mean = np.array([[0.0, 0.0, 0.0], [50.0, 50.0, 50.0]])
    assert estimate(mean, mean, 0 * mean, 1000) == pytest.approx(2 * np.log(1000), rel=1e-5)


@pytest.mark.parametrize("shared", [0.0, 0.5, 0.8])
def test_matches_the_closed_form_for_a_gaussian_aggregate(shared):
    """q(z) has unit variances and correlation `shared`, so TC = -log(1 - shared^2) / 2."""
    covariance = [[0.85, shared], [shared, 0.85]]
    mean = np.random.default_rng(1).multivariate_normal([0, 0], covariance, 2000)
    measured = estimate(*posteriors(mean, 0.15**0.5), 100_000)
    assert measured == pytest.approx(-np.log(1 - shared**2) / 2, abs=0.05)


def test_dependence_that_the_groups_explain_is_not_counted():
    groups = np.arange(400) % 2
    arguments = posteriors(np.outer(8.0 * groups, [1, 1]), 1.0)
    assert estimate(*arguments, 10_000) == pytest.approx(np.log(2), abs=0.02)
    assert estimate(*arguments, 10_000, groups) == pytest.approx(0, abs=1e-5)


def test_groups_give_the_mean_of_each_group_alone():
    arguments = np.random.default_rng(0).normal(size=(3, 10, 2))
    parts = estimate(*arguments[:, :4], 40), estimate(*arguments[:, 4:], 60)
    together = estimate(*arguments, 100, np.repeat([7, 3], [4, 6]))
    assert together == pytest.approx(0.4 * parts[0] + 0.6 * parts[1], abs=1e-5)


@pytest.mark.parametrize("groups", [None, np.array([0, 0, 0, 1]), np.arange(4)])
@pytest.mark.parametrize("dataset_size", [1, 4, 10**6])
def test_gradients_are_finite_at_zero_and_for_a_row_alone_in_its_group(groups, dataset_size):
    zeros = jnp.zeros((4, 3))
    differentiate = jax.jit(jax.value_and_grad(total_correlation, (0, 1, 2)))
    value, gradients = differentiate(zeros, zeros, zeros, dataset_size, groups)
    assert value == pytest.approx(0, abs=1e-5)
    assert np.isfinite(gradients).all()


def test_maps_over_batches():
    arguments = np.random.default_rng(0).normal(size=(3, 2, 5, 2))
    mapped = jax.jit(jax.vmap(total_correlation, (0, 0, 0, None)))(*arguments, 50)
    assert mapped[1] == pytest.approx(estimate(*arguments[:, 1], 50), abs=1e-5)

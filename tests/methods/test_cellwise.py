import jax
import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from scipy.special import logit

from mvad_jax import losses
from mvad_jax.methods.audit.calibration import parting_score
from mvad_jax.methods.cellwise.quantiles import Quantiles
from mvad_jax.networks import ColumnNetworks, initialize


def test_intervals_on_paper():
    column = np.float32([0] * 6 + [1] * 2 + [2])[:, None]
    quantiles = Quantiles.fit(column, column == column)
    values = np.float32([[0], [1 - 1e-5], [1.5], [9]])
    low, high = quantiles.intervals(values)
    assert_allclose(low[:, 0], logit([0.05, 0.65, 0.85, 0.85]), rtol=1e-5)
    assert_allclose(high[:, 0], logit([0.65, 0.85, 0.85, 0.95]), rtol=1e-5)
    assert_allclose(jax.jit(Quantiles.intervals)(quantiles, values), (low, high), rtol=1e-5)
    points = np.float32(logit([[0.01], [0.6], [0.7], [0.999]]))
    assert jax.jit(Quantiles.values)(quantiles, points)[:, 0].tolist() == [0, 0, 1, 2]


def test_a_long_column_becomes_standard_logistic():
    shares = np.linspace(0.01, 0.99, 15)[:, None]
    column = scipy.stats.lognorm.ppf(np.arange(1, 10**4) / 10**4, 1)[:, None]
    low, _ = Quantiles.fit(column, column == column).intervals(scipy.stats.lognorm.ppf(shares, 1))
    assert_allclose(low, logit(shares), atol=0.01)


def test_the_logistic_mass_is_exact_in_both_tails():
    low = np.float32([-30, -1, 0.5, 29])
    law = scipy.stats.logistic
    expected = np.where(
        low < 0, law.cdf(low + 0.25) - law.cdf(low), law.sf(low) - law.sf(low + 0.25)
    )
    assert_allclose(jax.jit(losses.logistic_interval)(low, low + 0.25), expected, rtol=1e-5)


def test_a_cell_pulls_by_its_chance_of_being_right():
    pull = jax.grad(lambda log_ratio: -losses.contaminated_likelihood(2.0**log_ratio, 0.2))
    assert pull(-2.0) / np.log(2) == pytest.approx(0.8 * 0.25 / (0.8 * 0.25 + 0.2))


def test_no_network_sees_its_own_column():
    rng, network = np.random.default_rng(0), ColumnNetworks(width=4, outputs=2)
    sources = np.array([0, 1, 2, 2, 2])
    visible, owners = np.float32(sources[:, None] != np.arange(3)), np.ones((1, 3), np.float32)
    x = np.float32(rng.normal(size=(6, 5)))
    params = initialize(rng, network, x, visible, owners)
    params = jax.tree.map(lambda leaf: np.float32(rng.normal(size=leaf.shape)), params)
    apply = jax.jit(lambda x: network.apply(params, x, visible, owners))
    for changed in range(3):
        before, after = apply(x), apply(x + (sources == changed))
        moved = [*(before[0] != after[0]).any((0, 1)), (before[1] != after[1]).any()]
        assert moved == [column != changed for column in range(3)]


def test_the_scores_part_in_a_valley_and_nowhere_else():
    rng = np.random.default_rng(0)
    bulk = rng.normal(0, 0.7, 5000)
    assert 2.4 <= parting_score(np.r_[bulk, rng.normal(3.6, 0.2, 300)], 8) < 3
    assert parting_score(rng.exponential(0.7, 5000), 8) == parting_score(bulk, 8) > 3.4

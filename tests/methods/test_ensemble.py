import jax
import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from mvad_jax.methods.ensemble.landmarks import Landmarks, _discount
from mvad_jax.methods.ensemble.marginals import Marginals


def read(column, values):
    column, values = (np.array(cells, np.float32)[:, None] for cells in (column, values))
    marginals = Marginals.fit(column, column == column)
    readings = marginals.read(values, values == values)
    assert_allclose(
        jax.jit(Marginals.read)(marginals, values, values == values), readings, atol=1e-5
    )
    return [reading[:, 0] for reading in readings]


def test_readings_on_paper():
    _, rank, rarity = read([0] * 6 + [1] * 2 + [2], [0, 1, 1.5, 2, 9])
    low, middle, high = scipy.stats.norm.ppf([3.5 / 10, 7.5 / 10, 9 / 10])
    assert_allclose(rank, [low, middle, (middle + high) / 2, high, high], atol=1e-6)
    spread = np.log([6] * 6 + [2] * 2 + [1]).std()
    assert_allclose(rarity, np.log([1, 3, 6, 6, 6]) / spread, atol=1e-6)


def test_ranks_of_a_long_skewed_column_are_its_normal_scores():
    scores = np.linspace(-2.5, 2.5, 11)
    _, rank, rarity = read(scipy.stats.lognorm.ppf(np.arange(1, 10**4) / 10**4, 1), np.exp(scores))
    assert_allclose(rank, scores, atol=0.01)
    assert not rarity.any()


def test_the_discount_gives_the_shrunk_mahalanobis_distance():
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4))).astype(np.float32)
    scatter, discount = rows.T @ rows, _discount(rng, rows, 0.9)
    sphere = 0.1 * np.trace(scatter) / 4
    precision = sphere * np.linalg.inv(0.9 * scatter + sphere * np.eye(4))
    assert_allclose(np.eye(4) - discount @ discount.T, precision, atol=1e-4)


def test_landmarks_avoid_a_cluster_of_anomalies_and_measure_as_scipy_does():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 3)).astype(np.float32)
    rows[:50] += 10
    landmarks = Landmarks.fit(rng, rows, whitening=0, trusted=0.8)
    marks = landmarks.pulls + landmarks.centre
    assert marks.max() < 4
    nearest = [cdist(rows, draw, "sqeuclidean").min(1) for draw in marks.swapaxes(0, 1)]
    expected = np.sqrt(np.array(nearest) + 0.01).mean(0)
    assert_allclose(jax.jit(Landmarks.distance)(landmarks, rows), expected, rtol=1e-4)


def test_wide_landmarks_are_held_once_and_measure_as_scipy_does():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(50, 600)).astype(np.float32)
    landmarks = Landmarks.fit(rng, rows, whitening=0, trusted=0.8)
    assert landmarks.pulls.shape == (64, 600)
    marks = landmarks.pulls[landmarks.drawn.T] + landmarks.centre
    later = rng.normal(size=(5, 600)).astype(np.float32)
    nearest = [cdist(later, draw, "sqeuclidean").min(1) for draw in marks]
    expected = np.sqrt(np.array(nearest) + 0.01).mean(0)
    assert_allclose(landmarks.distance(later), expected, rtol=1e-4)
    assert_allclose(jax.jit(Landmarks.distance)(landmarks, later), expected, rtol=1e-4)


@pytest.mark.parametrize("rank", [0, 3, 100])
def test_a_sketch_finds_the_whole_discount_of_wide_rows_of_low_rank(rank):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(150, rank)) * np.geomspace(1, 0.01, rank)
    rows = (factors @ rng.normal(size=(rank, 300))).astype(np.float32)
    scatter, discount = rows.T.astype(float) @ rows, _discount(rng, rows, 0.9, 1)
    sphere = 0.1 * np.trace(scatter) / 300 + 1e-6
    precision = sphere * np.linalg.inv(0.9 * scatter + sphere * np.eye(300))
    assert_allclose(np.eye(300) - discount @ discount.T, precision, atol=1e-4)

import jax
import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import mahalanobis

from mvad_jax.methods.vae.contrast import contrasted
from mvad_jax.methods.vae.fit import fit_profiles

CONDITION = np.arange(300) % 3
USUAL = np.array([[10.0, 30, 50], [30, 10, 30], [50, 30, 10]])


def terms(errors, seed=0):
    """Errors under three conditions beside a KL of 5, each with 5% noise."""
    both = np.stack([errors, np.full_like(errors, 5)], 2)
    return both * np.random.default_rng(seed).lognormal(0, 0.05, both.shape)


def scores(training, rows, chosen, contrast=1.0):
    profiles = fit_profiles(training, CONDITION)
    return np.asarray(jax.jit(contrasted)(profiles, contrast, rows, np.eye(3)[chosen]))


def test_the_score_follows_its_equation():
    training, rows = terms(USUAL[CONDITION]), terms(USUAL[[0, 0]], seed=1)
    profiles = np.log(1 + training).reshape(300, 6)
    pooled = np.mean([np.cov(profiles[c::3].T, bias=True) for c in range(3)], 0)
    precision = np.linalg.inv(pooled + (np.trace(pooled) / 300 + 1e-6) * np.eye(6))
    expected = []
    for row, chosen, rival in zip(rows, (0, 1), (1, 0), strict=True):
        distance = mahalanobis(np.log(1 + row).ravel(), profiles[chosen::3].mean(0), precision)
        ratio = row[chosen].sum() / row[rival].sum()
        expected.append(row[chosen].sum() * (distance**2 / 6 + 0.01) * ratio**3)
    assert_allclose(scores(training, rows, [0, 1], contrast=0.5), expected, rtol=1e-4)


def test_a_new_class_that_resembles_just_one_known_class_stands_out():
    """Its loss, and its ratio to the next best, are both better than a normal row's."""
    rows = terms(np.array([USUAL[0], [9, 33, 150]]), seed=1)
    normal, new = scores(terms(USUAL[CONDITION]), rows, [0, 0])
    assert new > 100 * normal


def test_identical_training_rows_leave_scores_finite():
    rows = np.stack([np.zeros((3, 2)), np.diag([1e9] * 3)[:, :2]])
    assert np.isfinite(scores(np.zeros((300, 3, 2)), rows, [0, 0])).all()

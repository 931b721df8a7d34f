import dataclasses
import functools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from scipy.stats import multivariate_normal
from sklearn.covariance import OAS, EmpiricalCovariance, shrunk_covariance
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale
from sklearn.svm import OneClassSVM

from mvad_jax.methods.one_class import (
    GaussianDensity,
    KernelBoundary,
    MixtureDensity,
    NeighborDistance,
    ProjectionTask,
    fit_classifier,
)
from mvad_jax.methods.one_class.gaussian import GaussianFit
from mvad_jax.methods.one_class.goad import centre_triplet
from mvad_jax.methods.refinement.ensemble import fit_members, score_members
from mvad_jax.numerics.blocks import map_rows
from mvad_jax.numerics.sampling import draw, stratified
from mvad_jax.testing import samples

KEY = jax.random.key(0)
TRAIN = scale(samples.plane(400)[0]).astype(np.float32)
NEW = np.random.default_rng(1).normal(size=TRAIN.shape).astype(np.float32)
WIDE = scale(np.random.default_rng(2).normal(size=(20, 60))).astype(np.float32)
SMALL_GOAD = ProjectionTask(projections=8, projection_size=8, hidden=(16, 8), steps=200)


@functools.partial(jax.jit, static_argnums=0)
def score_rows(classifier, params, rows):
    return map_rows(functools.partial(classifier.score, params), rows)


def fitted(classifier, rows, weights=None):
    weights = np.ones(len(rows)) if weights is None else weights
    return jax.device_get(fit_classifier(classifier, KEY, rows, weights.astype(np.float32)))


def scores(classifier, rows, new, weights=None):
    return np.asarray(score_rows(classifier, fitted(classifier, rows, weights), new))


def test_gaussian_is_scikit_learns_mahalanobis_distance():
    weights = np.random.default_rng(0).integers(0, 3, len(TRAIN))
    expected = EmpiricalCovariance().fit(TRAIN.repeat(weights, 0)).mahalanobis(NEW)
    assert_allclose(scores(GaussianDensity(0), TRAIN, NEW, weights / 2) ** 2, expected, rtol=5e-3)


@pytest.mark.parametrize("rows", [TRAIN, WIDE], ids=["tall", "wide"])
def test_estimated_shrinkage_is_scikit_learns_oas(rows):
    new = rows[::-1] + 1
    assert_allclose(
        scores(GaussianDensity(), rows, new) ** 2, OAS().fit(rows).mahalanobis(new), rtol=1e-3
    )


@pytest.mark.parametrize("rows", [TRAIN, WIDE], ids=["tall", "wide"])
def test_determinant_and_conditional_means_follow_the_covariance(rows):
    gaussian, oas = fitted(GaussianDensity(), rows), OAS().fit(rows)
    covariance = shrunk_covariance(np.cov(rows.T, bias=True), oas.shrinkage_)
    assert gaussian.log_determinant == pytest.approx(np.linalg.slogdet(covariance)[1], abs=0.01)

    def given(row, known):
        pull = np.linalg.solve(covariance[np.ix_(known, known)], row[known])
        return np.where(known, row, covariance[:, known] @ pull)

    row, columns = rows[0] + 1, np.arange(rows.shape[1])
    completed = jax.jit(GaussianFit.complete)(gaussian, row, columns > 2)
    assert_allclose(completed, given(row, columns > 2), atol=2e-3)
    singly = [given(row, columns != column)[column] for column in columns]
    assert_allclose(jax.jit(GaussianFit.each_from_the_rest)(gaussian, row), singly, atol=2e-3)


def test_collinear_columns_need_no_shrinkage_to_rank():
    rows = np.tile(TRAIN[:, :2], 4)
    broken = rows + np.float32([0.5, 0, 0, 0, 0, 0, 0, 0])
    assert (
        scores(GaussianDensity(0), rows, broken).min()
        > scores(GaussianDensity(0), rows, rows).max()
    )


def test_mixture_density_is_scikit_learns():
    rows = NEW * np.float32(0.5) + 3 * (np.arange(400, dtype=np.float32)[:, None] < 100)
    peer = GaussianMixture(2, random_state=0).fit(rows)
    peaks = [
        share * multivariate_normal(mean, covariance).pdf(mean)
        for share, mean, covariance in zip(
            peer.weights_, peer.means_, peer.covariances_, strict=True
        )
    ]
    expected = -2 * (peer.score_samples(TRAIN) - np.log(sum(peaks)))
    assert_allclose(scores(MixtureDensity(2, 0), rows, TRAIN) ** 2, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("metric", "name"), [("euclidean", "euclidean"), ("manhattan", "cityblock")]
)
def test_neighbours_agree_with_scipy_across_blocks_and_skip_one_exact_match(metric, name):
    rows = np.r_[TRAIN, TRAIN[:1], NEW[:300]]
    weights = np.arange(len(rows)) % 5 < 4
    new = np.r_[rows[:20], NEW[300:320]]
    distances = np.sort(cdist(new, rows[weights], name), 1)
    expected = np.where(distances[:, :1] == 0, distances[:, 1:4], distances[:, :3]).mean(1)
    found = scores(NeighborDistance(3, None, metric=metric), rows, new, weights)
    assert_allclose(found, expected, rtol=1e-5)


def test_subsampled_neighbours_store_distinct_weighted_rows_and_cope_with_few():
    classifier = NeighborDistance(neighbors=3, sample_size=16, draws=4)
    stored = fitted(classifier, TRAIN, np.arange(400) >= 200).rows.reshape(4, 16, 8)
    places = cdist(stored.reshape(64, 8), TRAIN).argmin(1).reshape(4, 16)
    assert places.min() >= 200
    assert all(len(set(sample)) == 16 for sample in places)
    assert len(np.unique(places)) > 40
    assert_allclose(
        scores(classifier, TRAIN, NEW, np.arange(400) < 2), cdist(NEW, TRAIN[:2]).mean(1), rtol=1e-5
    )


def test_svm_is_scikit_learns_when_every_row_is_a_landmark():
    classifier, rows, new = KernelBoundary(nu=0.25, gamma=0.1), TRAIN[:200], TRAIN[200:] * 1.3
    peer = OneClassSVM(nu=0.25, gamma=0.1, tol=1e-6).fit(rows)
    expected = peer.score_samples(new) / peer.offset_
    assert_allclose(np.exp(-scores(classifier, rows, new)), expected, atol=0.01)
    far = scores(classifier, rows, np.ones_like(new) * np.arange(2, 202, dtype=np.float32)[:, None])
    assert (np.diff(far) > 0).all()


def test_triplet_loss_on_paper():
    embeddings, centres = np.float32([[1], [2], [9]]), np.float32([[0], [3], [5]])
    assert_allclose(centre_triplet(embeddings, centres, 4.0), [1 + 4 - 4, 1 + 4 - 4, 0])


def test_goad_scores_by_the_probability_of_the_right_centre():
    classifier = dataclasses.replace(SMALL_GOAD, steps=5)
    fit = fitted(classifier, TRAIN)
    embed = jax.jit(jax.vmap(classifier.embed, (None, 0)))
    assert_allclose(fit.centres, embed(fit.params, TRAIN).mean(0), atol=1e-5)
    expected = [
        -np.trace(log_softmax(-cdist(embedding, fit.centres, "sqeuclidean"), 1))
        for embedding in np.asarray(embed(fit.params, NEW))
    ]
    assert_allclose(np.exp(score_rows(classifier, fit, NEW)), expected, rtol=1e-3)


@pytest.mark.parametrize(
    "classifier",
    [GaussianDensity(), MixtureDensity(2), NeighborDistance(), KernelBoundary(), SMALL_GOAD],
    ids=lambda classifier: type(classifier).__name__,
)
def test_members_fit_under_one_vmap_and_ignore_rows_of_no_weight(classifier):
    @jax.jit
    def member_scores(rows):
        weights = (np.arange(400) < 300).astype(np.float32)
        params, _ = fit_members(classifier, 3, KEY, rows, weights)
        return score_members(classifier, params, np.r_[TRAIN[300:], 2 * NEW[:100]])

    found = np.asarray(member_scores(TRAIN))
    assert_allclose(member_scores(np.r_[TRAIN[:300], 2 * NEW[:100]]), found, rtol=1e-2, atol=1e-2)
    assert all(roc_auc_score(np.arange(200) >= 100, member) > 0.95 for member in found)
    assert not np.allclose(found[0], found[1])


def test_samples_follow_the_weights():
    weights = np.float32([0, 1, 0, 3, 0])
    counts = np.bincount(jax.jit(draw, static_argnums=2)(KEY, weights, (4000,)), minlength=5)
    assert_allclose(counts, 1000 * weights, rtol=0.1)
    indices, filled = jax.jit(stratified, static_argnums=2)(KEY, weights.clip(0, 1), 4)
    assert np.asarray(indices)[np.asarray(filled)].tolist() == [1, 3]


def test_blocks_cover_every_row():
    assert_array_equal(jax.jit(lambda x: map_rows(lambda row: 2 * row, x, 96))(NEW), 2 * NEW)


def test_neighbours_among_thousands_of_rows_are_exact():
    rng = np.random.default_rng(0)
    rows, new = rng.standard_normal((5001, 3), np.float32), rng.standard_normal((9, 3), np.float32)
    classifier = NeighborDistance(neighbors=4, sample_size=None)
    params = fit_classifier(classifier, jax.random.key(0), rows, np.ones(len(rows), np.float32))
    expected = np.sort(np.linalg.norm(new[:, None] - rows[None], axis=2))[:, :4].mean(1)
    np.testing.assert_allclose(score_rows(classifier, params, new), expected, rtol=1e-5)


def test_the_distance_to_a_blend_of_neighbours_on_paper():
    # Between two rows, at height 1: weights of a half leave 1, and the ridge adds 0.3 * 5 / 2.
    rows = np.array([[-2, 0], [2, 0], [40, 0]], np.float32)
    classifier = NeighborDistance(neighbors=2, to_blend=True)
    params = fit_classifier(classifier, jax.random.key(0), rows, np.ones(3, np.float32))
    scores = score_rows(classifier, params, np.array([[0, 1]], np.float32))
    np.testing.assert_allclose(scores, [1.75**0.5], rtol=1e-5)

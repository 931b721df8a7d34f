"""Each paper's own form, and the parts that only it uses."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from mvad_jax.methods.multiview.bins import fit_bins
from mvad_jax.methods.srr import fit as srr
from mvad_jax.testing import samples

NAMES = "DERM CGAE MultiVAE RDA VAE BetaVAE CVAE DCVAE FactorVAE RFVAE GOAD SRR SPADE"


@pytest.mark.parametrize("name", NAMES.split())
def test_the_form_is_a_plain_detector_whose_settings_can_be_overridden(name):
    kind = getattr(mv, name)
    detector = kind.published(random_state=3, epochs=2)
    detector.check_settings()
    assert type(detector) is kind
    assert (detector.random_state, detector.epochs) == (3, 2)
    assert repr(detector.copy()) == repr(detector) != repr(kind(random_state=3, epochs=2))


def test_a_nested_detector_is_not_shared_between_calls():
    mv.SRR.published().set_params(classifier__shrinkage=0.5)
    assert mv.SRR.published().classifier.shrinkage is None


def test_term_tilts_the_sum_over_members_and_features():
    x, _ = samples.plane(400, 20)
    detector = mv.DERM.published(aggregation="term", t=-0.5, epochs=40).fit(x)
    summed = np.square(detector.reconstruct(x) - detector.encode(x)).sum((0, 2))
    assert_allclose(detector.gradient_weights(x), 400 * softmax(-0.5 * summed), 1e-3, 1e-6)
    tilted_mean = np.log(np.exp(-0.5 * summed).mean()) / -0.5
    assert detector.history_["loss"][-1] == pytest.approx(tilted_mean, rel=0.15)


def test_bins_of_equal_width_span_the_range():
    bins = fit_bins(np.float32([[0], [0.1], [0.2], [3], [8]]), 4, "width")
    assert_allclose(bins["edges"][:, 0], [2, 4, 6], atol=1e-3)
    assert_allclose(bins["means"][:, 0], [0.1, 3, 0, 8], atol=1e-6)


def test_published_cgae_finds_noise_rows_in_skewed_columns(tmp_path):
    rng = np.random.default_rng(0)
    x = np.exp(samples.plane(400)[0])
    x[:20] = rng.uniform(x.min(0), x.max(0), (20, 8))
    views = mv.split_views(x, 2)
    detector = mv.CGAE.published().fit(views)
    assert roc_auc_score(np.arange(400) < 20, detector.decision_scores_) > 0.95
    detector.save(tmp_path / "model.mvad")
    loaded = mv.load(tmp_path / "model.mvad")
    assert_array_equal(loaded.decision_function(views), detector.decision_scores_)


def test_the_conditional_prior_is_learnt_scored_and_sampled():
    x, condition = samples.plane(400)[0], np.arange(400) % 2
    detector = mv.DCVAE.published(scoring="error").fit(x + condition[:, None], condition=condition)
    model, params = detector.fitted_.trained.method, detector.params_
    centre, log_prior = np.asarray(model.prior(params, 1))
    variance = np.exp(log_prior)
    rows, ones = x[1::2] + 1, np.ones(200, int)
    features = detector.encode(rows)
    mean, log_variance = jax.device_get(
        model.posterior(params, model.embed(params, features), ones)
    )
    second_moment = np.square(mean - centre) + np.exp(log_variance)
    # The best prior has the moments of its condition's codes.
    assert np.abs(log_prior).max() > 0.3
    assert_allclose(second_moment.mean(0), variance, rtol=0.25)

    kl = (second_moment / variance - 1 + log_prior - log_variance).sum(1) / 2
    error = np.square(detector.reconstruct(rows, condition=1) - features).sum(1)
    expected = error / (2 * params["noise_scale"] ** 2) + kl
    assert_allclose(detector.decision_function(rows, condition=1), expected, rtol=1e-3)
    draws = centre + variance**0.5 * np.random.default_rng(0).standard_normal((5, 4), np.float32)
    assert_allclose(detector.sample(5, condition=1), detector.decode(draws, condition=1), atol=1e-4)


def test_published_srr_deals_out_all_rows_in_a_representation_every_time(monkeypatch):
    calls, refine = [], srr.refine

    def watched(classifier, key, features, trusted, **options):
        calls.append((features.shape[1] != 8, trusted.all()))
        return refine(classifier, key, features, trusted=trusted, **options)

    monkeypatch.setattr(srr, "refine", watched)
    x, truth = samples.plane(400, 12)
    detector = mv.SRR.published(representation=mv.GOAD(projections=8), epochs=6).fit(x)
    assert calls == [(True, True)] * len([1, 2, 5, 6])
    assert not detector.kept_.all()
    assert roc_auc_score(truth, detector.decision_scores_) > 0.9

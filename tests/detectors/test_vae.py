import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, xlogy
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from mvad_jax.losses import total_correlation
from mvad_jax.methods.reconstruction import cross_entropy
from mvad_jax.methods.template import Cells
from mvad_jax.testing import samples


def group(name):
    return pytest.mark.xdist_group(name)


def posteriors(detector, x):
    model = detector.fitted_.trained.method

    def encode(params, features):
        return model.posterior(params, model.embed(params, features), np.zeros(len(x), int))

    return jax.device_get(jax.jit(encode)(detector.params_, detector.encode(x)))


def kl_by_dimension(detector, x):
    mean, log_variance = posteriors(detector, x)
    return (mean**2 + np.exp(log_variance) - log_variance - 1) / 2


def measured_correlation(detector, x):
    """Over the whole data set at once, where the estimator is the definition."""
    mean, log_variance = posteriors(detector, x)
    z = mean + np.exp(log_variance / 2) * np.random.default_rng(0).normal(size=mean.shape)
    return float(jax.jit(total_correlation)(z, mean, log_variance, len(x)))


def machines(rows=400, seed=0):
    """Two machines whose readings lie on different planes."""
    x, names = samples.plane(rows, seed=seed)[0], np.resize(["fan", "pump"], rows)
    x[names == "pump", :4] *= -1
    return x, names


@group("VAE")
def test_the_kl_term_keeps_codes_near_the_prior():
    x = samples.plane()[0]
    held, free = (
        posteriors(d.fit(x), x) for d in (mv.VAE(dropout=0), mv.BetaVAE(beta=0, dropout=0))
    )
    assert_allclose((held[0] ** 2 + np.exp(held[1])).mean(0), 1, atol=0.75)
    assert np.exp(free[1]).mean() < np.exp(held[1]).mean() / 10


@group("BetaVAE")
def test_beta_trades_reconstruction_for_a_smaller_code():
    x = samples.plane()[0]
    loose, tight = (mv.BetaVAE(beta=beta, dropout=0).fit(x) for beta in (1, 10))
    assert kl_by_dimension(tight, x).sum() < 0.7 * kl_by_dimension(loose, x).sum()
    assert tight.history_["reconstruction"][-1] > 2 * loose.history_["reconstruction"][-1]


@group("BetaVAE")
def test_the_kl_weight_rises_over_the_warm_up():
    x = samples.plane(128)[0]  # One step an epoch.
    for warm_up, expected in ((0.5, np.minimum(1, (np.arange(10) + 0.5) / 5)), (0, 1)):
        history = mv.BetaVAE(warm_up=warm_up, epochs=10).fit(x).history_
        weights = (history["loss"] - history["reconstruction"]) / history["kl"]
        assert_allclose(weights, 4 * expected, rtol=0.02)


@pytest.mark.parametrize(
    ("name", "gamma", "settings"),
    [
        ("DCVAE", 8, {}),
        ("FactorVAE", 15, {}),
        # It penalises only relevant dimensions, so all are made to be.
        ("RFVAE", 40, {"beta": 1, "spare_beta": 3, "relevance_cost": 0}),
    ],
)
def test_gamma_lowers_the_measured_total_correlation(name, gamma, settings):
    """Without dropout the code is full, so there is much correlation to remove."""
    images = samples.stripes(400)[0]
    detector = getattr(mv, name)(hidden=(64, 6), batch_size=64, dropout=0, **settings)
    without, under = (detector.copy(gamma=weight).fit(images) for weight in (0, gamma))
    assert measured_correlation(under, images) < 0.7 * measured_correlation(without, images)
    errors = np.square(under.reconstruct(images) - under.encode(images))
    assert errors.mean() < 0.25 * under.encode(images).var(0).mean(), "the code has collapsed"


@group("RFVAE")
def test_relevance_switches_off_spare_dimensions():
    x = samples.plane()[0]
    # In the default 400 steps, a dimension that carries nothing may not be let go in time.
    detector = mv.RFVAE(hidden=(64, 32, 8), epochs=150, batch_size=64).fit(x)
    relevant = detector.relevance_ > 0.5
    assert 2 <= relevant.sum() <= 3
    assert_allclose(detector.relevance_, relevant, atol=0.05)
    kl = kl_by_dimension(detector, x).mean(0)
    assert kl[~relevant].max() < 0.05 < 1 < np.sort(kl[relevant])[-2]


@pytest.fixture(scope="module")
def on_machines():
    x, names = machines()
    return mv.CVAE(dropout=0).fit(x, condition=names)


@group("CVAE")
def test_a_row_is_odd_under_the_wrong_condition_and_needs_none(on_machines):
    x, names = machines(100, seed=1)
    right, wrong = (on_machines.decision_function(x, condition=c) for c in (names, names[::-1]))
    assert roc_auc_score(np.arange(200) >= 100, np.r_[right, wrong]) > 0.95
    assert_allclose(on_machines.decision_function(x), np.minimum(right, wrong), rtol=1e-5)
    partly = on_machines.decision_function(x[:2], condition=["pump", None])
    assert_allclose(partly, [wrong[0], min(right[1], wrong[1])], rtol=1e-4)
    assert (on_machines.likeliest_condition(x) == names).mean() > 0.95


@group("CVAE")
def test_samples_and_decoded_codes_follow_their_condition(on_machines):
    for name, sign in (("fan", 1), ("pump", -1)):
        drawn = on_machines.sample(200, condition=name)
        assert sign * np.corrcoef(drawn[:, 3], drawn[:, 6])[0, 1] > 0.5
    x, names = machines(20, seed=1)
    decoded = on_machines.decode(on_machines.latent_codes(x, condition=names), condition=names)
    assert_allclose(decoded, on_machines.reconstruct(x, condition=names), atol=1e-4)
    assert np.abs(decoded - on_machines.encode(x)).mean() < 0.15


@group("CVAE")
def test_conditions_survive_saving_and_reach_score_fn(on_machines, tmp_path):
    x, names = machines()
    on_machines.save(tmp_path / "model.mvad")
    loaded = mv.load(tmp_path / "model.mvad")
    assert loaded.conditions_ == ["fan", "pump"]
    assert_array_equal(loaded.decision_function(x, condition=names), on_machines.decision_scores_)
    scores = jax.jit(loaded.score_fn())(loaded.encode(x), condition=np.arange(400) % 2)
    assert_allclose(scores, on_machines.decision_scores_, rtol=1e-4)


@group("CVAE")
def test_misused_conditions_and_settings_are_errors(on_machines):
    x = samples.plane()[0]
    with pytest.raises(ValueError, match="'valve' was not seen in training"):
        on_machines.predict(x, condition="valve")
    with pytest.raises(ValueError, match="decoding needs a condition"):
        on_machines.decode(np.zeros((1, 4)))
    with pytest.raises(ValueError, match=r"shape \(n, 4\), not \(1, 3\)"):
        on_machines.decode(np.zeros((1, 3)), condition="fan")
    with pytest.raises(ValueError, match="fitted without a condition"):
        mv.CVAE().fit(x).predict(x, condition="fan")
    for setting in ({"network": "convolutional"}, {"likelihood": "bernoulli"}):
        with pytest.raises(ValueError, match="is for images"):
            mv.CVAE(**setting).fit(x)


@group("CVAE")
def test_calibration_never_takes_a_conditions_only_row():
    x, names = machines()
    for seed in range(3):
        detector = mv.CVAE(contamination=0, false_alarm_rate=0.1, epochs=1, random_state=seed)
        detector.fit(x, condition=[*names[:-8], *"stuvwxyz"])
        assert set(range(392, 400)) <= set(detector.fitted_.trained_on)


@group("DCVAE")
def test_an_unseen_class_stands_out_and_contrast_follows_the_conditions_worth():
    images = samples.stripes(600)[0]
    places = images.mean(2).argmax(1)
    seen = places[:400] < 7
    train, condition = images[:400][seen], places[:400][seen]
    detector = mv.DCVAE().fit(train, condition=condition)
    assert roc_auc_score(places[400:] == 7, detector.decision_function(images[400:])) > 0.99
    assert detector.params_["contrast"] > 0.9
    shuffled = np.random.default_rng(0).permutation(condition)
    assert mv.DCVAE().fit(train, condition=shuffled).params_["contrast"] < 0.1


@group("VAE")
def test_a_convolutional_bernoulli_vae_learns_and_scores_the_negative_elbo():
    images, truth = samples.stripes(400, 12)
    images = np.where(images > 200, 255, 0).astype(np.uint8)[:, :, :7, None].repeat(3, 3)
    settings = {"channels": (4,), "hidden": (32, 4), "likelihood": "bernoulli", "scoring": "elbo"}
    detector = mv.VAE(network="convolutional", **settings).fit(images)
    assert roc_auc_score(truth, detector.decision_scores_) > 0.9
    assert detector.sample(2).shape == (2, 8, 7, 3)

    x, chance = detector.encode(images), detector.reconstruct(images).astype(float)
    likelihood = (xlogy(x, chance) + xlogy(1 - x, 1 - chance)).sum((1, 2, 3))
    elbo = likelihood - kl_by_dimension(detector, images).sum(1)
    assert_allclose(detector.decision_scores_, -elbo, rtol=1e-3)


def test_the_bernoulli_loss_and_its_slope_match_their_definitions():
    logits = np.array([[-80.0, -2.0, 0.0, 3.0, 80.0, 1.0]], np.float32)
    cells = Cells(np.array([[1, 0.5, 0.25, 1, 0, 1]], np.float32), np.arange(6)[None] < 5)
    value, slope = jax.jit(jax.value_and_grad(lambda x: cross_entropy(x, cells).sum()))(logits)
    exact = np.logaddexp(0, logits) - logits * cells.values
    assert float(value) == pytest.approx(exact[cells.observed].sum())
    assert_allclose(slope, (expit(logits) - cells.values) * cells.observed, atol=1e-6)

"""The multi-view models and their parts, against the same sums in NumPy."""

import itertools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from mvad_jax.methods.multiview.bins import assign_bins, fit_bins
from mvad_jax.methods.multiview.calibration import fit_calibration, pooled, standardized
from mvad_jax.methods.multiview.cgae import CGAEModel
from mvad_jax.methods.multiview.multivae import MultiVAEModel
from mvad_jax.methods.multiview.stacked import ViewBatch, describe_layout, stack_views
from mvad_jax.methods.multiview.summary import fit_summary, restore, summarize

WIDTHS = (2, 4, 3)
NO_NOISE = {"input_noise": 0.0, "code_noise": 0.0, "temperature": 0.5}


def untrained(model, balanced=False):
    """Parameters, and rows of which the first lacks view 1. Networks are one linear layer."""
    rng = np.random.default_rng(0)
    views = [rng.standard_normal((50, width), np.float32) for width in WIDTHS]
    summaries = [fit_summary(rng, view, None) for view in views]
    rows = ViewBatch(stack_views(summaries, views), np.ones((50, 3), bool))
    rows.present[0, 1] = False
    return model.init(rng, rows, describe_layout(summaries, balanced)), rows


def layer(params, network, view, x):
    (dense,) = params["networks"][network]["params"].values()
    return x @ dense["kernel"][view] + dense["bias"][view]


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


@pytest.mark.parametrize("spaces", [1, 2])
def test_cgae_terms(spaces):
    model = CGAEModel((4,), spaces, bins=None)
    params, rows = untrained(model, balanced=True)
    terms = jax.jit(model.terms)(params, jax.random.key(0), rows, NO_NOISE)
    for row, present in ((0, [0, 2]), (1, [0, 1, 2])):
        x = rows.features[row]
        codes = {v: unit(layer(params, "encoder", v, x[v]).reshape(spaces, 4)) for v in present}
        own = cross = 0
        for v in present:
            others = np.zeros((spaces, 4))
            others[0] = unit(sum(codes[u][0] for u in present if u != v))
            decoded = layer(params, "decoder", v, 2 * np.stack([codes[v].ravel(), others.ravel()]))
            errors = np.square(decoded - x[v])[:, : WIDTHS[v]].mean(1)
            own, cross = own + errors[0], cross + errors[1]
        apart = [
            np.square(a[-1] - b[-1]).sum() for a, b in itertools.combinations(codes.values(), 2)
        ]
        expected = {
            "reconstruction": own,
            "cross": cross,
            "alignment": sum(apart) / 2,
        }
        assert {name: term[row] for name, term in terms.items()} == pytest.approx(expected, 1e-3)


def test_cgae_scores_bins_with_the_noise_off_and_trains_with_it_on():
    model = CGAEModel((4,), 1, bins=5)
    params, rows = untrained(model)
    x, losses = rows.features[1], jax.jit(model.compare)(params, rows.features[1], NO_NOISE).losses
    for v, u in itertools.product(range(3), repeat=2):
        logits = layer(params, "decoder", v, 2 * unit(layer(params, "encoder", u, x[u])))
        chances = log_softmax((logits.reshape(5, 4) + params["bins"]["log_prior"][v]) / 0.5, 0)
        bins = (x[v] > params["bins"]["edges"][v]).sum(0)
        assert losses[v, u] == pytest.approx(-chances[bins, range(4)][: WIDTHS[v]].sum(), 1e-3)

    copies = jax.tree.map(lambda leaf: leaf[[1] * 4000], rows)
    noisy = jax.jit(model.terms)(params, jax.random.key(0), copies, NO_NOISE)["reconstruction"]
    rng, expected = np.random.default_rng(0), 0
    for v, width in enumerate(WIDTHS):
        logits = layer(params, "decoder", v, 2 * unit(layer(params, "encoder", v, x[v])))
        logits = (
            logits.reshape(5, 4) + params["bins"]["log_prior"][v] + rng.gumbel(size=(4000, 5, 4))
        )
        bins = (x[v] > params["bins"]["edges"][v]).sum(0)
        expected -= log_softmax(logits / 0.5, 1)[:, bins, range(4)][:, :width].sum(1)
    assert noisy.mean() == pytest.approx(expected.mean(), 0.02)
    assert noisy.std() == pytest.approx(expected.std(), 0.1)


def test_multivae_terms_average_to_their_closed_form():
    model = MultiVAEModel((4,))
    params, rows = untrained(model)
    copies = jax.tree.map(lambda leaf: leaf[[0] * 4000], rows)
    terms = jax.jit(model.terms)(params, jax.random.key(0), copies, NO_NOISE)
    x, expected = rows.features[0], dict.fromkeys(terms, 0)
    for u in (0, 2):
        mean, log_variance = layer(params, "encoder", u, x[u]).reshape(2, 4)
        variance = np.exp(log_variance - 2)
        expected["kl"] += np.sum(mean**2 + variance - 1 - np.log(variance)) / 2
        for v in (0, 2):
            spread = variance @ np.square(layer(params, "decoder", v, np.eye(4)))
            errors = np.square(layer(params, "decoder", v, mean) - x[v]) + spread
            expected["reconstruction" if u == v else "cross"] += errors[: WIDTHS[v]].sum() / 2
    assert {name: term.mean() for name, term in terms.items()} == pytest.approx(expected, 0.02)


def test_bins_are_equally_full_and_split_rare_values_from_common_ones():
    steps = np.arange(100, dtype=np.float32)
    x = np.c_[steps, steps >= 60, steps >= 5, 0 * steps]
    bins = np.asarray(assign_bins(fit_bins(x, 4), x))
    assert_array_equal(bins[:, 0], steps // 25)
    assert [len(set(column)) for column in bins.T[1:]] == [2, 2, 1]
    assert np.sum(bins[:, 2] == bins[0, 2]) == 5


def test_wide_counts_become_principal_components_of_weighted_indicators():
    rng = np.random.default_rng(0)
    rates = rng.choice([0.005, 0.3], (4, 120), p=[0.8, 0.2])[rng.integers(4, size=300)]
    words = (rng.random(rates.shape) < rates)[:, rates.mean(0) < 0.17]
    counts = (words * rng.integers(1, 9, words.shape)).astype(np.float32)
    features = summarize(fit_summary(rng, counts, 3), counts)
    weighted = normalize(words * np.log(300 / (1 + words.sum(0))))
    expected = normalize(PCA(3, svd_solver="full").fit_transform(weighted)) * 3**0.5
    assert_allclose(np.abs(features), np.abs(expected), atol=0.05)


def test_a_narrow_view_is_restored_from_its_features():
    rng = np.random.default_rng(0)
    x = np.c_[rng.random(300), rng.random(300) < 0.1].astype(np.float32)
    summary = fit_summary(rng, x, 24)
    assert_allclose(restore(summary, summarize(summary, x)), x, atol=0.05)


def test_a_pooled_level_has_unit_variance_whichever_entries_are_known():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(4000, 3)) + rng.normal(size=(4000, 1))) * [1, 10, 100] + [5, 0, -5]
    calibration = fit_calibration(values, np.ones(values.shape, bool))
    for known in np.tri(3, dtype=bool):
        levels = pooled(calibration, values, np.broadcast_to(known, values.shape))
        assert levels.mean() == pytest.approx(0, abs=0.1)
        assert levels.std() == pytest.approx(1, abs=0.07)


def test_an_entry_that_training_never_saw_counts_for_nothing():
    values = np.random.default_rng(0).normal(size=(50, 2))
    calibration = fit_calibration(values, np.tile([True, False], (50, 1)))
    assert standardized(calibration, np.array([9.0, 9.0]), np.ones(2, bool))[1] == 0

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import mvad_jax as mv
from mvad_jax.fitting import thresholds
from mvad_jax.fitting.sampling import with_followers
from mvad_jax.testing import samples


def test_the_conformal_cut_is_the_right_order_statistic():
    scores = np.arange(1.0, 100)
    assert thresholds.conformal_cut(scores, 0.05) == pytest.approx(95, abs=0.01)
    assert thresholds.conformal_cut(scores, 0.01) == pytest.approx(99, abs=0.01)
    with pytest.warns(mv.DataWarning, match=r"takes 999 calibration rows; these 99 .* only 0.01"):
        thresholds.conformal_cut(scores, 0.001)


def test_p_values_count_ties_and_forgive_rounding():
    reference = np.array([1.0, 2.0, 2.0, 3.0])
    assert_allclose(
        thresholds.p_values(reference, np.array([0, 2, 2.000001, 9])), [1, 0.8, 0.8, 0.2]
    )


def test_a_share_never_splits_tied_rows():
    scores = np.array([0.0, 1, 1, 1, 2])
    assert (scores > thresholds.share_cut(scores, 0.4)).tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("law", ["normal", "exponential", "uniform"])
def test_the_automatic_cut_passes_ordinary_scores_and_flags_far_ones(law):
    draws = getattr(np.random.default_rng(0), law)(size=(50, 2000))
    assert np.mean([scores.max() > thresholds.automatic_cut(scores) for scores in draws]) < 0.2
    spiked = np.r_[draws[0], np.full(100, 30.0)]
    assert (spiked > thresholds.automatic_cut(spiked)).sum() == 100


@pytest.mark.parametrize(("rows", "held_out"), [(10, 2), (300, 99), (5000, 1000), (10**6, 5000)])
def test_held_out_count(rows, held_out):
    assert thresholds.held_out_count(rows, 0.01) == held_out


def test_moving_the_threshold_leaves_the_settings_so_that_a_clone_trains_alike(tmp_path):
    x, clean = samples.plane()[0], samples.plane(seed=1)[0]
    detector = mv.GDE().fit(x).set_threshold(calibration=clean, false_alarm_rate=0.1)
    assert detector.predict(clean).sum() == 39  # A new row would be the 40th of 401.
    assert detector.get_params() == mv.GDE().get_params()
    assert_array_equal(detector.copy().fit(x).decision_scores_, detector.decision_scores_)
    detector.save(tmp_path / "model.mvad")
    loaded = mv.load(tmp_path / "model.mvad")
    assert loaded.fitted_.rule == (0, 0.1)
    assert loaded.set_threshold(calibration=clean[:200]).predict(clean[:200]).sum() == 19


def test_a_score_can_be_the_threshold():
    detector = mv.GDE().fit(samples.plane()[0]).set_threshold(score=7.5)
    assert (detector.set_threshold().threshold_, detector.promised_rate_) == (7.5, None)
    with pytest.raises(ValueError, match="nothing else"):
        detector.set_threshold(0.1, score=7.5)


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_a_series_counts_for_as_many_rows_as_theory_says(memory):
    scores = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=20_000))
    expected = 20_000 * (1 - memory) / (1 + memory)
    assert thresholds.independent_rows(scores) == pytest.approx(expected, rel=0.2)


def test_a_series_is_calibrated_on_its_latest_rows_and_may_drift_on():
    x = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(2000, 8)), axis=0)
    x[:, 0] += np.arange(2000) / 10
    with pytest.warns(mv.DataWarning) as notes:
        detector = mv.GDE(contamination=0).fit(x[:400])
    series, promise = (str(note.message) for note in notes)
    assert re.search("time series.*drift is allowed for in column 0", series)
    assert re.search("these 133 follow each other, count as .* can promise only", promise)
    assert_array_equal(detector.fitted_.trained_on, np.arange(267))
    assert_allclose(detector.decision_scores_, detector.decision_function(x[:400]), rtol=1e-5)
    assert detector.predict(x[400:800]).mean() < detector.promised_rate_ < 0.2


def test_a_sorted_table_keeps_its_scattered_rows_and_its_promise():
    x = samples.plane()[0]
    detector = mv.GDE(contamination=0).fit(x[x[:, 0].argsort()])
    assert detector.fitted_.trained_on.max() > 390
    assert detector.promised_rate_ == 0.01


def test_epochs_over_a_stream_skip_the_whole_stretch_that_is_held_out():
    assert with_followers(np.array([1, 4, 6, 9]), np.array([1, 3]), 11).tolist() == [4, 5, 9, 10]


def test_a_series_too_large_to_hold_is_calibrated_on_the_end_of_its_sample():
    x = lfilter([1], [1, -0.995], np.random.default_rng(0).normal(size=(4000, 8)), axis=0)
    with pytest.warns(mv.DataWarning, match="time series|can promise only"):
        detector = mv.GDE(contamination=0).fit(mv.stream(x, memory=1e6))
    assert_array_equal(detector.fitted_.trained_on, np.arange(130))
    assert_allclose(detector.decision_scores_, detector.decision_function(x), rtol=1e-5)

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mvad_jax as mv
from mvad_jax.fitting import thresholds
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

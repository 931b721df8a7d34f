import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn.metrics import average_precision_score, roc_auc_score

from mvad_jax.evaluation.metrics import Steps, measured


def sample(rows, anomalies, seed=0):
    truth = np.arange(rows) < anomalies
    return np.random.default_rng(seed).normal(size=rows) + 1.5 * truth, truth


@pytest.mark.parametrize("digits", [9, 1, -3])
def test_figures_agree_with_scikit_learn_and_scipy_under_ties(digits):
    scores, truth = sample(20_000, 3000)
    scores, flags = scores.round(digits), scores > 2
    found = measured(Steps.of(scores, truth), flags, truth, 100)
    assert found["auroc"].value == pytest.approx(roc_auc_score(truth, scores))
    assert found["average_precision"].value == pytest.approx(average_precision_score(truth, scores))
    for name, trials in (("precision", flags), ("recall", truth)):
        test = binomtest(np.sum(flags & truth), trials.sum())
        assert found[name] == pytest.approx((test.statistic, *test.proportion_ci(method="wilson")))


def test_precision_at_k_shares_a_tie_whatever_the_order_of_the_rows():
    scores, truth = np.array([9, 5, 5, 5, 5, 1]), np.array([1, 1, 0, 0, 0, 1], bool)
    assert Steps.of(scores, truth).found_among(3) == 1 + 2 / 4


def test_no_flags_have_no_precision():
    scores, truth = sample(50, 5)
    found = measured(Steps.of(scores, truth), scores > 99, truth, 5)
    assert np.isnan(found["precision"]).all()
    assert found["recall"].value == 0 < found["recall"].high


def test_a_perfect_ranking_of_a_few_anomalies_is_not_certain():
    truth = np.arange(100) < 4
    found = measured(Steps.of(1.0 * truth, truth), truth, truth, 4)
    assert found["auroc"] == pytest.approx((1, 0.755, 1), abs=1e-3)
    assert found["average_precision"] == pytest.approx((1, 0.51, 1), abs=1e-3)


def test_intervals_cover_the_population_about_as_often_as_they_say():
    levels = (np.arange(200_000) + 0.5) / 200_000
    population = np.r_[norm.ppf(levels[::9]) + 1.5, norm.ppf(levels)]
    right = {
        "auroc": norm.cdf(1.5 / 2**0.5),
        "average_precision": average_precision_score(np.arange(222_223) < 22_223, population),
    }
    covered = []
    for seed in range(60):
        scores, truth = sample(600, 60, seed)
        found = measured(Steps.of(scores, truth), truth, truth, 60)
        covered.append([found[m].low <= value <= found[m].high for m, value in right.items()])
        assert found["auroc"].high - found["auroc"].low < 0.15
    assert np.mean(covered, 0).min() > 0.87


def test_the_curves_enclose_the_figures():
    steps = Steps.of(*sample(5000, 500))
    curves = steps.curves()
    area = np.trapezoid([0, *curves["recall"]], [0, *curves["false_alarm_rate"]])
    assert area == pytest.approx(steps.auroc(), abs=0.003)
    area = np.diff(curves["recall"], prepend=0) @ curves["precision"]
    assert area == pytest.approx(steps.average_precision(), abs=0.01)

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mvad_jax as mv
from mvad_jax.testing import samples

pytestmark = pytest.mark.xdist_group("DERM")

X, TRUTH = samples.plane(400, 12)


def test_members_differ_and_the_score_is_their_mean_error():
    detector = mv.DERM().fit(X)
    reconstructions = detector.reconstruct(X)
    assert np.abs(reconstructions[0] - reconstructions[1]).mean() > 0.01
    errors = np.square(reconstructions - detector.encode(X)).mean((0, 2))
    assert_allclose(detector.decision_scores_, errors, rtol=1e-4)


def test_given_epochs_run_in_full():
    losses = mv.DERM(epochs=7).fit(X).history_["loss"]
    assert len(losses) == 7
    assert losses[-1] < losses[0]


def test_finds_the_inside_of_a_ring():
    rng = np.random.default_rng(0)
    angles, inside = rng.uniform(0, 2 * np.pi, 1000), np.arange(1000) < 30
    ring = np.c_[np.cos(angles), np.sin(angles)] * np.where(inside, 0.4, 1)[:, None]
    scores = mv.DERM().fit(ring + 0.05 * rng.normal(size=ring.shape)).decision_scores_
    assert roc_auc_score(inside, scores) > 0.9


def test_anomalies_lose_their_weight_as_training_goes_on():
    detector = mv.DERM(epochs=60, track_weights=True).fit(X)
    weights = detector.history_["weights"]
    assert weights.shape == (60, 400)
    assert weights[-1, TRUTH == 1].mean() < 0.6 < weights[0, TRUTH == 1].mean()
    inverse = 1 / (detector.decision_scores_ + detector.loss_floor)
    assert_allclose(detector.gradient_weights(X), inverse / inverse.mean(), rtol=1e-4)
    assert np.isfinite(weights).all()


def test_term_discounts_high_losses_unless_told_otherwise():
    detector = mv.DERM(aggregation="term").fit(X)
    tilted = np.exp(-detector.decision_scores_)
    assert_allclose(detector.gradient_weights(X), tilted / tilted.mean(), rtol=1e-4)


def test_any_function_aggregates_and_is_not_needed_for_scoring(tmp_path):
    own = mv.DERM(aggregation=lambda losses: jnp.mean(losses), epochs=5).fit(X)
    named = mv.DERM(aggregation="erm", epochs=5).fit(X)
    assert_allclose(own.decision_scores_, named.decision_scores_, rtol=1e-3)
    assert_allclose(named.gradient_weights(X), 1, rtol=1e-6)
    own.save(tmp_path / "own.mvad")
    loaded = mv.load(tmp_path / "own.mvad")
    assert_array_equal(loaded.decision_function(X), own.decision_scores_)
    with pytest.raises(ValueError, match=r"aggregation must be.*your own"):
        loaded.fit(X)


def test_the_reason_is_the_cell_that_breaks_the_relation():
    detector = mv.DERM().fit(X)
    rows = X[np.abs(X[:, 3]).argsort()[-60:-20]].copy()
    rows[:, 3] *= -1
    reasons = detector.explain(rows, top=1)
    assert (reasons["column"] == 3).mean() >= 0.9
    assert np.median(np.abs(reasons["expected"] + rows[:, 3])) < 0.4


def test_a_missing_cell_is_no_evidence():
    detector, rows = mv.DERM().fit(X), X[:388].copy()
    rows[:, 3] = np.nan
    assert detector.predict(rows).mean() < 0.02
    assert 3 not in detector.explain(rows, top=1)["column"].tolist()


def test_labels_are_ignored_and_seeds_matter():
    scores = mv.DERM().fit(X).decision_scores_
    assert_array_equal(mv.DERM().fit(X, TRUTH).decision_scores_, scores)
    assert not np.allclose(mv.DERM(random_state=1).fit(X).decision_scores_, scores)


def test_works_in_a_pipeline_and_a_search():
    search = GridSearchCV(
        make_pipeline(StandardScaler(), mv.DERM()),
        {"derm__epochs": [1, 100]},
        scoring="roc_auc",
        cv=StratifiedKFold(2),
        error_score="raise",
    ).fit(X, TRUTH)
    assert search.best_params_ == {"derm__epochs": 100}
    assert search.predict(X).shape == (400,)


@pytest.mark.parametrize(
    "bad",
    [
        {"members": 0},
        {"hidden": 5},
        {"aggregation": "max"},
        {"t": -1},
        {"epochs": 1.5},
        {"dropout": 1},
    ],
    ids=str,
)
def test_a_bad_setting_is_named_and_spares_the_earlier_fit(bad):
    detector = mv.DERM(epochs=1).fit(X)
    with pytest.raises(ValueError, match=f"^{next(iter(bad))}\\b.*must be"):
        detector.set_params(**bad).fit(X)
    assert_array_equal(detector.decision_function(X), detector.decision_scores_)


def test_calibration_rows_set_the_cut_and_the_p_values():
    detector, clean = mv.DERM().fit(X), samples.plane(199, seed=1)[0]
    detector.set_threshold(false_alarm_rate=0.05, calibration=clean)
    assert detector.predict(clean).sum() == 9
    assert detector.p_values(X[:1] + 100) == 1 / 200
    assert_array_equal(detector.predict(X), detector.p_values(X) <= 0.05)

"""What users of PyOD and scikit-learn expect, and results in the user's units."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import estimator_checks_generator

import mvad_jax as mv
from mvad_jax.data.columns.layout import read_training_table
from mvad_jax.data.encoders.images import ImageEncoder
from mvad_jax.data.encoders.tables import TableEncoder
from mvad_jax.testing import samples

FRAME = samples.frame()
DIFFER_BY_DESIGN = {
    "check_outliers_train": "labels are 1 and 0, and high scores are anomalous, as in PyOD",
    "check_outliers_fit_predict": "the same",
    "check_fit1d": "a vector is one column",
    "check_estimator_sparse_array": "it takes whatever has predict_proba for a classifier",
    "check_estimator_sparse_matrix": "the same",
    "check_n_features_in_after_fitting": "the ValueError has other words",
    "check_complex_data": "the same",
    "check_estimators_empty_data_messages": "the same",
    "check_fit2d_1sample": "the same",
    "check_fit2d_predict1d": "the same",
    "check_array_api_input": "it needs SciPy's array API mode",
}


@pytest.mark.filterwarnings("ignore::mvad_jax.DataWarning")
def test_scikit_learns_estimator_checks():
    with pytest.warns(UserWarning, match="does not inherit from"):
        checks = list(estimator_checks_generator(mv.GDE()))
    assert len(checks) > 40
    for estimator, check in checks:
        if check.func.__name__ not in DIFFER_BY_DESIGN:
            check(estimator)


def test_not_fitted_is_scikit_learns_error_too():
    with pytest.raises(NotFittedError) as raised:
        mv.GDE().predict_proba(FRAME)
    assert isinstance(pickle.loads(pickle.dumps(raised.value)), mv.NotFittedError)


def test_probabilities_are_pyods():
    detector = mv.GDE().fit(FRAME)
    scores = detector.decision_scores_
    linear, unified = (detector.predict_proba(FRAME, method) for method in ("linear", "unify"))
    assert_allclose(linear[:, 1], (scores - scores.min()) / np.ptp(scores), atol=1e-6)
    expected = (2 * norm.cdf(scores, scores.mean(), scores.std()) - 1).clip(0)
    assert_allclose(unified, np.c_[1 - expected, expected], atol=1e-6)
    assert detector.predict_proba(pl.from_pandas(FRAME[:1] + 1e3 * np.arange(8))).tolist() == [
        [0, 1]
    ]


def test_an_array_has_no_names_and_a_series_is_a_row_or_the_only_column():
    detector = mv.GDE().fit(FRAME.to_numpy())
    assert detector.n_features_in_ == 8
    assert not hasattr(detector, "feature_names_in_")
    assert_allclose(detector.decision_function(FRAME.iloc[3]), detector.decision_scores_[3:4], 1e-5)
    layout = read_training_table(FRAME[["a"]]).layout
    assert (len(layout.read(FRAME["a"])), len(layout.read(FRAME[["a"]].iloc[3]))) == (400, 1)


def test_a_random_state_gives_a_new_seed_to_each_fit(tmp_path):
    detector, twin = (
        mv.GDE(contamination=0, false_alarm_rate=0.1, random_state=np.random.RandomState(0))
        for _ in range(2)
    )
    first = detector.fit(FRAME).decision_scores_
    assert_array_equal(twin.fit(FRAME).decision_scores_, first)
    assert (detector.fit(FRAME).decision_scores_ != first).any()
    twin.save(tmp_path / "model.mvad")
    assert mv.load(tmp_path / "model.mvad").threshold_ == twin.threshold_


def test_features_decode_to_what_they_encode():
    orders = samples.orders()[["items", "city", "price", "placed"]]
    table = read_training_table(orders)
    encoder = TableEncoder.fit(table)
    decoded = encoder.decode(encoder.encode(table))
    same = ["items", "city", "price"]
    pd.testing.assert_frame_equal(decoded[same], orders[same], check_dtype=False, atol=1e-4)
    assert "05:00" in decoded["placed"][1]
    images = samples.stripes(3)[0][..., None] * 7.0 - 100
    encoder = ImageEncoder.fit(images)
    assert_allclose(encoder.decode(encoder.encode(images)), images, atol=1e-3)


def test_reconstructions_come_in_the_users_units():
    frame = 1000 + 10 * FRAME
    detector = mv.DERM().fit(frame)
    assert detector.reconstruct(frame).shape == (2, 400, 8)
    assert (detector.reconstruct(frame, units="original") - frame).abs().mean().max() < 3
    assert detector.latent_codes(frame).shape == (400, 2 * 32)

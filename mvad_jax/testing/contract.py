"""The promises that every detector keeps. They run on the `CASES` of the file that imports them."""

import copy
import functools
import random
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from mvad_jax.fitting import model_file
from mvad_jax.testing import samples
from mvad_jax.testing.cases import Case
from mvad_jax.testing.fixtures import compilations as compilations

assert_same = functools.partial(assert_allclose, rtol=1e-4, atol=1e-5)


class Fit(NamedTuple):
    case: Case
    detector: mv.Detector
    data: Any
    truth: np.ndarray

    def rows(self, chosen):
        return getattr(self.data, "iloc", self.data)[chosen]

    def given(self, chosen=slice(None)):
        return self.case.given(np.arange(len(self.data))[chosen])


@functools.cache
def fit_of(case, kind):
    data, truth = (samples.stripes if kind == "images" else samples.plane)(400, 12)
    data = data if kind == "images" else pd.DataFrame(data, columns=samples.COLUMNS)
    return Fit(case, case.fit(data), data, truth)


def pytest_generate_tests(metafunc):
    """One detector's tests go to one worker, so that they share its compiled code."""
    grouped = metafunc.config.pluginmanager.hasplugin("xdist")
    for fixture in {"fit", "case", "awkward", "on_frame"} & set(metafunc.fixturenames):
        runs = [
            pytest.param(
                (case, kind),
                id="-".join(filter(None, (case.name, case.variant, kind))),
                marks=[pytest.mark.xdist_group(case.name)] if grouped else [],
            )
            for case in metafunc.module.CASES
            for kind in (case.samples if fixture == "fit" else case.samples[:1])
            if (kind == "table" or fixture in ("fit", "case"))
            and (fixture != "awkward" or case.awkward_data)
        ]
        metafunc.parametrize(fixture, runs, indirect=True)


@pytest.fixture
def fit(request):
    return fit_of(*request.param)


@pytest.fixture
def case(request):
    return request.param[0]


@pytest.fixture
def awkward(request):
    return request.param[0]


@pytest.fixture
def on_frame(request):
    return fit_of(*request.param).detector


def test_learns(fit):
    scores = fit.detector.decision_scores_
    assert roc_auc_score(fit.truth, scores) >= fit.case.least_auroc
    assert len(np.unique(scores)) > 0.9 * len(scores)


def test_a_score_depends_on_its_row_alone(fit):
    scores = fit.detector.decision_scores_
    order = np.random.default_rng(0).permutation(len(scores))
    assert_same(fit.detector.decision_function(fit.data, **fit.given()), scores)
    for rows in (order, order[:1], np.r_[order[:3], order[:3]]):
        assert_same(fit.detector.decision_function(fit.rows(rows), **fit.given(rows)), scores[rows])
    assert_array_equal(fit.detector.predict(fit.data, **fit.given()), fit.detector.labels_)


def test_rounding_changes_no_flag(fit):
    if fit.data.ndim == 2:
        for rounded in (fit.data.astype("float32"), fit.data.round(4)):
            assert_array_equal(fit.detector.predict(rounded, **fit.given()), fit.detector.labels_)


def test_one_seed_gives_one_result_with_no_new_compiling_or_global_effect(fit, compilations):
    def global_state():
        return random.getstate(), str(np.random.get_state()), dict(jax.config.values)  # noqa: NPY002

    for rows in (slice(1), slice(100)):
        fit.detector.decision_function(fit.rows(rows), **fit.given(rows))
    before = global_state()
    compilations.clear()
    again = fit.case.fit(fit.data)
    for count in (1, 2, 7, 90, 130, 399):
        again.decision_function(fit.rows(slice(count)), **fit.given(slice(count)))
    assert not compilations
    assert_array_equal(again.decision_scores_, fit.detector.decision_scores_)
    assert global_state() == before


def test_columns_are_matched_by_name(on_frame):
    new = samples.frame(5, seed=1)
    scores = on_frame.decision_function(new)
    assert (on_frame.n_features_in_, list(on_frame.feature_names_in_)) == (8, samples.COLUMNS)
    shuffled = new[new.columns[::-1]].assign(extra="x").rename(columns={"c": " C"})
    for form in (shuffled, pa.table(shuffled), new.to_numpy()):
        assert_same(on_frame.decision_function(form), scores)
    with pytest.raises(ValueError, match="missing column 'c'"):
        on_frame.decision_function(new.drop(columns="c"))
    with pytest.raises(ValueError, match=r"expected 8 columns.*got 7"):
        on_frame.decision_function(new.to_numpy()[:, :7])


def damaged(x):
    x[::7, 0], x[3], x[5, 1], x[6, 2], x[8, 3] = np.nan, np.nan, np.inf, -np.inf, 1e30
    return x


AWKWARD = {
    "gaps and infinities": damaged,
    "constant, empty and repeated columns": lambda x: np.c_[
        x[:, :5], x[:, 0], x[:, 0] * 0, x[:, 0] * np.nan
    ],
    "identical rows": lambda x: x[[0] * len(x)],
    "one column": lambda x: x[:, :1],
    "ten rows": lambda x: x[:10],
}


@pytest.mark.parametrize("trouble", AWKWARD)
def test_scores_are_finite(awkward, trouble):
    x = AWKWARD[trouble](samples.plane()[0])
    detector = awkward.fit(x)
    assert np.isfinite(detector.decision_scores_).all()
    assert np.isfinite(detector.threshold_)
    assert np.isfinite(detector.decision_function(x + 1)).all()
    assert trouble != "identical rows" or not detector.labels_.any()


def test_a_huge_cell_ranks_first_and_leaves_the_others_ranked(awkward):
    x, truth = samples.plane(400, 12)
    x[0, 2] = 1e30
    detector = awkward.fit(x)
    assert detector.decision_scores_.argmax() == 0
    if detector.contamination != 0:  # A row declared clean may be the one that sets the threshold.
        assert detector.labels_[0] == 1
    assert roc_auc_score(truth[1:], detector.decision_scores_[1:]) >= awkward.least_auroc
    reason, _ = detector.explain(x[:2], top=1).to_dict("records")
    assert str(reason["column"]).endswith("2")
    assert reason["observed"] == 1e30
    assert abs(reason["expected"]) < 20


def test_large_values_keep_their_differences(awkward):
    x, truth = samples.plane(400, 12)
    assert roc_auc_score(truth, awkward.fit(1.7e9 + 10 * x).decision_scores_) >= awkward.least_auroc


def test_mixed_columns(awkward):
    with pytest.warns(
        mv.DataWarning, match=r"line \(row number\).*reference \(identifier\).*free text"
    ):
        detector = awkward.fit(samples.orders(), contamination=0.05)
    later = samples.orders(first=50_000)
    assert detector.predict(later).mean() < 0.15
    unseen = detector.decision_function(later.assign(city="Quito"))
    assert np.median(unseen) > np.median(detector.decision_function(later))
    for record in (later.iloc[3], later.iloc[3].to_dict()):
        assert_same(detector.decision_function(record), detector.decision_function(later)[3:4])


def test_zero_rows_give_empty_results(fit):
    nothing = fit.rows(slice(0))
    for result in (fit.detector.decision_function, fit.detector.predict, fit.detector.p_values):
        assert result(nothing).shape == (0,)
    assert len(fit.detector.explain(nothing)) == 0


def test_explanations(fit):
    reasons = fit.detector.explain(fit.rows(slice(-4, None)), top=2)
    assert {"row", "column", "observed", "expected", "share"} <= set(reasons.columns)
    assert reasons["row"].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    shares = reasons["share"].to_numpy().reshape(4, 2)
    assert (shares[:, 0] >= shares[:, 1]).all()
    assert (shares[:, 0] > 0).all()
    assert (shares.sum(1) <= 1 + 1e-5).all()


def test_score_fn_is_pure_jax(fit):
    score, features = fit.detector.score_fn(), fit.detector.encode(fit.rows(slice(-5, None)))
    given = fit.given(slice(-5, None))
    scores, slopes = jax.jit(jax.vmap(jax.value_and_grad(score)))(features, **given)
    assert_same(scores, fit.detector.decision_scores_[-5:])
    assert_same(jax.jit(score)(features, **given), scores)
    assert all(np.isfinite(leaf).all() and leaf.any() for leaf in jax.tree.leaves(slopes))


def test_an_exported_scorer_takes_any_number_of_rows_on_any_platform(fit):
    given = {name: np.int32(values) for name, values in fit.given(slice(-5, None)).items()}
    exported = jax.export.deserialize(fit.detector.export(**fit.given(0)).serialize())
    assert exported.platforms == ("cpu", "cuda", "tpu")
    assert all(jax.export.is_symbolic_dim(aval.shape[0]) for aval in exported.in_avals)
    scores = exported.call(fit.detector.encode(fit.rows(slice(-5, None))), **given)
    assert_same(scores, fit.detector.decision_scores_[-5:])


def test_a_fraction_flags_that_share(case):
    detector = case.fit(case.normal_rows(), contamination=0.1)
    assert detector.labels_.sum() == 40
    assert detector.set_threshold(0.025).labels_.sum() == 10
    p_values = detector.p_values(case.normal_rows(), **case.given(np.arange(400)))
    assert p_values.min() == pytest.approx(2 / 401)
    with pytest.raises(ValueError, match="calibration="):
        detector.set_threshold(0)


def test_clean_training_keeps_the_false_alarm_rate(case):
    detector = case.fit(case.normal_rows(), contamination=0, false_alarm_rate=0.1)
    flags = detector.predict(case.normal_rows(2000, seed=1), **case.given(np.arange(2000)))
    assert 0.02 < flags.mean() < 0.2


def test_a_saved_model_scores_alike(fit, tmp_path):
    fit.detector.save(tmp_path / "model.mvad")
    own = {k: v for k, v in fit.case.settings.items() if not model_file.can_hold(v)}
    loaded = mv.load(tmp_path / "model.mvad", **own)
    assert repr(loaded) == repr(fit.detector)
    assert loaded.threshold_ == fit.detector.threshold_
    assert_array_equal(loaded.decision_function(fit.data), fit.detector.decision_function(fit.data))
    assert_array_equal(loaded.p_values(fit.data), fit.detector.p_values(fit.data))


def test_verdicts_move_scores_and_flags_row_by_row(fit, compilations):
    detector, rows = copy.copy(fit.detector), np.array([0, 399])
    detector.decision_function(fit.rows(rows), **fit.given(rows))
    detector.review_queue(fit.rows(rows), **fit.given(rows))
    compilations.clear()
    scores = detector.feedback(fit.rows(rows), [1, 0], **fit.given(rows)).decision_scores_
    assert not compilations
    assert detector.labels_[rows].tolist() == [1, 0]
    assert_same(detector.decision_function(fit.data, **fit.given()), scores)
    assert_same(detector.decision_function(fit.rows(rows), **fit.given(rows)), scores[rows])
    assert len({*detector.review_queue(fit.data, 30, **fit.given())} - {*rows}) == 30


def test_misuse_is_an_error_that_says_so(case):
    with pytest.raises(mv.NotFittedError, match="call fit first"):
        case.build().decision_function(case.normal_rows())
    with pytest.raises(ValueError, match=r"contamination must be 'auto' or a share.*not 2"):
        case.fit(case.normal_rows(), contamination=2)
    if "learning_rate" in case.build().get_params():
        with pytest.raises(mv.DivergenceError, match="Lower learning_rate"):
            case.fit(case.normal_rows(), learning_rate=1e25)


def test_settings_follow_scikit_learn(case):
    detector = case.build(random_state=3)
    assert clone(detector).set_params(contamination=0.2).get_params()["random_state"] == 3
    assert detector.contamination != 0.2
    with pytest.raises(ValueError, match="no setting 'colour'"):
        detector.set_params(colour=1)

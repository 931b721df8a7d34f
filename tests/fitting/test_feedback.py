"""Verdicts on a fitted detector. The contract suite holds every detector to the basics."""

import copy
import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mvad_jax as mv
from mvad_jax.fitting.scorer import Scorer
from mvad_jax.methods.feedback import fit as posterior
from mvad_jax.report.wording import causes_in
from mvad_jax.testing import samples
from tests.models.make import HERE, new_rows

HARMLESS, REAL, HIDDEN = np.arange(40), np.arange(40, 46), np.arange(50, 62)


def table():
    """A large harmless cause, six real ones, and a group that no score would show."""
    x = samples.frame()
    x.loc[HARMLESS, "a"] += 4
    for row, column in zip(REAL, "bcdefg", strict=True):
        x.loc[row, column] -= 2
    x.loc[HIDDEN] = x.loc[100].to_numpy() + np.random.default_rng(0).normal(0, 0.01, (12, 8))
    return x


X = table()


@pytest.fixture(scope="module")
def fitted():
    return mv.GDE(contamination=0.115).fit(samples.frame(seed=1)).set_threshold(0.002)


@pytest.fixture
def detector(fitted):
    return copy.copy(fitted)


def test_rejecting_a_few_rows_of_a_cause_clears_it_and_no_other(detector):
    assert detector.predict(X)[:46].all()
    flags = detector.feedback(X.loc[HARMLESS[:4]], 0).predict(X)
    assert flags[HARMLESS].mean() < 0.1
    assert flags[REAL].all()


def test_a_far_wilder_row_of_a_rejected_cause_stays_on_top(detector):
    wild = X.loc[[0]].assign(a=1e9)
    highest = detector.decision_function(X).max()
    assert detector.feedback(X.loc[HARMLESS], 0).decision_function(wild) > highest


def test_confirmed_rows_raise_their_like_with_flags_p_values_and_reasons(detector, tmp_path):
    assert not detector.predict(X)[HIDDEN].any()
    assert "like_confirmed" not in detector.explain(X)
    rest, before = X.loc[HIDDEN[5:]], detector.p_values(X)
    detector.feedback(X.loc[[*HIDDEN[:5], *range(200, 210)]], [1] * 5 + [0] * 10)
    assert (detector.p_values(rest) < before[HIDDEN[5:]] / 5).all()
    assert detector.predict(X)[HIDDEN[:5]].all()
    distances = np.linalg.norm(X - X.loc[100], axis=1)[101:]
    newly = (detector.predict(X) > (before < 0.005))[101:]
    assert distances[newly].max(initial=0) < np.quantile(distances, 0.2)
    why = detector.explain(X.loc[[HIDDEN[-1], REAL[0]]], top=1)
    assert why["like_confirmed"].tolist() == [True, False]
    raised, real = (str(cause) for _, cause in causes_in(why))
    assert raised.endswith("like a confirmed anomaly")
    assert real.startswith("b is")
    mv.write_report(detector, X, tmp_path / "page.html")
    assert ", like a confirmed anomaly" in (tmp_path / "page.html").read_text()


def test_a_rejected_cause_gives_way_to_the_next_reason(detector):
    both = X.loc[[10]].assign(e=lambda row: row["e"] - 3)
    assert detector.explain(both, 1)["column"].item() == "a"
    why = detector.feedback(X.loc[:5], 0).explain(both, 8)
    assert why["column"][0] == "e"
    assert why["share"].sum() == pytest.approx(1)


def test_rounds_add_up_and_a_later_verdict_replaces_an_earlier_one(fitted):
    def scores(*rounds):
        detector = copy.copy(fitted)
        for rows, verdicts in rounds:
            detector.feedback(X.loc[rows], verdicts)
        return detector.decision_function(X)

    once = scores(([0, 1, 40], [0, 0, 1]))
    for rounds in (
        [([0, 1], 0), ([40], 1)],
        [([0, 1, 40], [1, 0, 0]), ([40, 0], ["yes", "false"])],
        [([0, 1, 40, 7], [0, 0, 1, None])] * 2 + [([], [])],
    ):
        assert_allclose(scores(*rounds), once, rtol=1e-3, atol=1e-3)


def test_the_queue_varies_its_causes_and_skips_reviewed_rows(detector):
    assert {*np.argsort(-detector.decision_function(X))[:20]} <= {*HARMLESS}
    first = detector.review_queue(X, 20)
    assert np.isin(first, HARMLESS).sum() <= 5
    assert {*REAL} <= {*first}
    detector.feedback(X.loc[first], np.isin(first, HARMLESS))
    second = detector.review_queue(X, 20)
    assert 10 <= np.isin(second, HARMLESS).sum() <= 18
    assert sorted([*first, *detector.review_queue(X, 1000)]) == list(range(len(X)))
    assert detector.review_queue(X[:0]).tolist() == []


def test_each_copy_of_a_row_is_queued_once(detector):
    copies, seen = X.loc[[0] * 6], []
    for _ in range(4):
        seen += (rows := detector.review_queue(copies, 2)).tolist()
        detector.feedback(copies.iloc[rows], 1)
    assert sorted(seen) == list(range(6))


def test_a_stream_gives_the_same_queue_and_scores(detector):
    stream = mv.stream(X.to_numpy(), memory=20_000)
    assert stream.block_rows < len(X)
    plain = mv.GDE().fit(samples.frame(seed=1).to_numpy())
    verdicts = np.where(np.arange(len(X)) % 50 == 0, 0, -1)
    streamed = copy.copy(plain).feedback(stream, verdicts)
    plain.feedback(X.to_numpy(), verdicts)
    assert_array_equal(streamed.review_queue(stream), plain.review_queue(X.to_numpy()))
    assert_allclose(
        streamed.decision_function(stream), plain.decision_function(X.to_numpy()), 1e-4, 1e-4
    )


@pytest.mark.parametrize("way", ["file", "pickle"])
def test_a_copy_holds_no_training_row_and_learns_alike(detector, way, tmp_path):
    def reopened(own):
        own.save(tmp_path / "model.mvad")
        data = pickle.dumps(own) if way == "pickle" else (tmp_path / "model.mvad").read_bytes()
        assert own.encode(samples.frame(seed=1))[7].tobytes() not in data
        return pickle.loads(data) if way == "pickle" else mv.load(tmp_path / "model.mvad")

    later = reopened(detector).feedback(X.loc[[0, 50]], [0, 1])
    scores = detector.feedback(X.loc[[0, 50]], [0, 1]).decision_function(X)
    assert_array_equal(later.decision_function(X), scores)
    assert_array_equal(reopened(detector).decision_function(X), scores)
    assert_array_equal(reopened(detector).decision_scores_, detector.decision_scores_)
    with pytest.raises(AttributeError, match="verdicts have changed them"):
        _ = later.labels_


def test_verdicts_on_training_rows_run_no_program(detector, monkeypatch):
    monkeypatch.setattr(Scorer, "parts", None)
    assert detector.feedback(samples.frame(seed=1)[:3], 1).labels_[:3].all()


def test_an_export_holds_the_verdicts(detector):
    detector.feedback(X.loc[[0, 1, 50]], [0, 0, 1])
    exported = jax.export.deserialize(detector.export("cpu").serialize())
    scores, features = detector.decision_function(X), detector.encode(X)
    assert_allclose(exported.call(features), scores, rtol=1e-3, atol=1e-3)
    assert jax.jit(detector.score_fn())(features[2]) == pytest.approx(scores[2], rel=1e-3)


def test_the_false_alarm_rate_outlives_confirmations(tmp_path):
    clean, new = samples.frame(seed=1), samples.frame(2000, seed=2)
    detector = mv.GDE(contamination=0, false_alarm_rate=0.05).fit(clean)
    detector.save(tmp_path / "model.mvad")
    common, before = X[X["h"] > 0.5][-40:], detector.threshold_
    assert detector.feedback(common, 1).threshold_ > before
    assert detector.predict(common).all()
    assert detector.predict(new).mean() < 0.1
    with pytest.warns(mv.DataWarning, match="vouch for the rate again"):
        mv.load(tmp_path / "model.mvad").feedback(common, 1)


def test_of_too_many_verdicts_the_latest_of_each_kind_stay(detector, monkeypatch):
    monkeypatch.setattr(posterior, "MOST_VERDICTS", 10)
    detector.feedback(X.loc[HIDDEN[:3]], 1).feedback(X[100:105], 0)
    with pytest.warns(mv.DataWarning, match="keeps the latest 10"):
        detector.feedback(X[:7], 0)
    assert detector.predict(X)[[*HIDDEN[:3], *range(7)]].tolist() == [1] * 3 + [0] * 7


@pytest.mark.parametrize(
    ("verdicts", "message"), [([1], "each of the 2 rows"), (["maybe", 1], "'maybe'"), ([2, 0], "2")]
)
def test_bad_verdicts_change_nothing(detector, fitted, verdicts, message):
    with pytest.raises(ValueError, match=message):
        detector.feedback(X[:2], verdicts)
    assert detector.fitted_ is fitted.fitted_


@pytest.mark.parametrize("name", ["GDE.table", "RDA.images"])
def test_a_released_model_takes_verdicts(name):
    detector, rows = mv.load(HERE / "format_1" / f"{name}.mvad"), new_rows(name.split(".")[1])
    flags = detector.predict(rows)
    assert_array_equal(detector.feedback(rows, 1 - flags).predict(rows), 1 - flags)


@pytest.mark.xdist_group("AutoDetector")
def test_a_rejected_category_is_cleared_in_a_mixed_table():
    orders = samples.orders()
    with pytest.warns(mv.DataWarning, match="left out"):
        detector = mv.AutoDetector().fit(orders)
    new = orders[:30].copy()
    new.loc[:19, "city"], new.loc[20:, "price"] = "Bern", new["price"][20:] + 60
    assert detector.predict(new).all()
    flags = detector.feedback(new[:4], pd.Series([False] * 4)).predict(new)
    assert flags.tolist() == [0] * 20 + [1] * 10
    assert set(detector.explain(new[20:], 1)["column"]) <= {"price", "items"}

    new = orders[:30].astype({"items": float}).assign(items=np.nan)
    assert detector.predict(new).all()
    assert detector.feedback(new[:5], 0).predict(new).mean() < 0.2

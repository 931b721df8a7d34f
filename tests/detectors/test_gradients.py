import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import mvad_jax as mv
from tests import samples

pytestmark = pytest.mark.xdist_group("DERM")

X, TRUTH = samples.plane(400, 20)
LABELS = np.where(np.arange(400) < 30, -1, TRUTH)
EPOCHS = 40


@pytest.fixture(scope="module")
def analysis():
    return mv.gradient_analysis(X, LABELS, ["derm", ("term", -3), "erm"], epochs=EPOCHS)


def losses(detector):
    return np.square(detector.reconstruct(X) - detector.encode(X)).mean((0, 2)) + 0.025


def test_weights_are_the_derivatives_on_paper_times_n(analysis):
    derm, term, _ = map(losses, analysis.detectors.values())
    weights = analysis.by_row().pivot(index="row", columns="run", values="weight")
    assert_allclose(weights["DERM, t=1"], 400 * (1 / derm) / np.sum(1 / derm), rtol=1e-3)
    assert_allclose(weights["TERM, t=-3"], 400 * softmax(-3 * term), rtol=1e-3)
    assert_allclose(weights["ERM"], 1, rtol=1e-5)


def test_the_summary_describes_each_group(analysis):
    summary = analysis.summary.set_index(["run", "group"])
    inverse = 1 / losses(analysis.detectors["DERM, t=1"])
    odd = np.sort(inverse[-20:]) / inverse.mean()
    line = summary.loc["DERM, t=1", "anomalous"]
    assert list(line[["aggregation", "t", "epoch", "rows"]]) == ["DERM", 1, EPOCHS, 20]
    expected = [odd.mean(), (odd[4] + 3 * odd[5]) / 4, odd[9:11].mean(), odd.sum() / 400]
    assert_allclose(list(line[["mean", "q25", "median", "share"]]), expected, rtol=1e-3)
    assert_allclose(summary.loc["ERM"]["share"], np.array([350, 20, 30]) / 400, rtol=1e-5)
    assert summary.loc["ERM"]["t"].isna().all()
    assert "TERM, t=-3" in repr(analysis)


def test_the_course_is_that_of_a_plain_fit_without_labels(analysis):
    course = analysis.course.query("run == 'DERM, t=1' and group == 'anomalous'")
    assert_array_equal(course["epoch"], np.arange(1, EPOCHS + 1))
    assert course["mean"].iloc[-1] < 0.6 * course["mean"].iloc[0]
    early = mv.DERM(epochs=3).fit(X).gradient_weights(X)
    assert_allclose(analysis.by_row(3)["weight"][:400], early, rtol=1e-4)
    assert_allclose(course["mean"].iloc[2], early[-20:].mean(), rtol=1e-4)
    with pytest.raises(ValueError, match="epoch must be from 1 to 40, not 0"):
        analysis.by_row(0)


def test_a_function_needs_no_labels_and_runs_share_a_drawn_seed():
    choices = [mv.losses.erm, (mv.losses.term, -2)]
    analysis = mv.gradient_analysis(X, aggregations=choices, epochs=1, random_state=None)
    assert list(analysis.summary["run"]) == ["erm", "term, t=-2"]
    assert set(analysis.summary["group"]) == {"unlabelled"}
    (seed,) = {detector.random_state for detector in analysis.detectors.values()}
    assert seed is not None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": TRUTH[:5]}, "one label for each of the 400 rows"),
        ({"aggregations": []}, "aggregations is empty"),
        ({"aggregations": "median"}, "aggregation must be"),
        ({"aggregations": ("term", -1)}, "aggregation must be"),
        ({"aggregations": ["erm", ("derm", -1)]}, "t, under DERM, must be"),
        ({"aggregations": ["derm", ("derm", 1)]}, "both called 'DERM, t=1'"),
        ({"t": 2}, "t is set for each run"),
        ({"contamination": 0}, "holds rows out"),
        ({"epoch": 2}, "no setting 'epoch'"),
    ],
)
def test_a_bad_request_is_refused_before_any_training(options, message, monkeypatch):
    monkeypatch.setattr(mv.DERM, "fit", lambda *_: pytest.fail("it trained"))
    with pytest.raises(ValueError, match=message):
        mv.gradient_analysis(X, **options)

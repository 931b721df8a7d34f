import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score

import mvad_jax as mv
from mvad_jax.data.opening import open_input
from mvad_jax.evaluation.truth import Truth
from mvad_jax.testing import samples

pytestmark = pytest.mark.xdist_group("AutoDetector")

X, TRUTH = samples.frame(400, 12), samples.plane(400, 12)[1]


def test_each_line_is_what_its_detector_gives_without_the_truth():
    unfitted, fitted = mv.GDE(contamination=0.05), mv.GDE().fit(samples.frame(seed=1))
    found = mv.evaluate(X.assign(Class=TRUTH), "class", [unfitted, fitted, "auto"])
    assert list(found.index) == ["AutoDetector", "GDE", "GDE 2", "IsolationForest"]
    assert not unfitted.__sklearn_is_fitted__()
    alone = [mv.AutoDetector().fit(X), unfitted.fit(X), fitted]
    for (_, line), detector in zip(found.iterrows(), alone, strict=False):
        scores, flags = detector.decision_function(X), detector.predict(X)
        assert line["auroc"] == pytest.approx(roc_auc_score(TRUTH, scores))
        assert line["average_precision"] == pytest.approx(average_precision_score(TRUTH, scores))
        assert line["precision_at_k"] == TRUTH[np.argsort(-scores)[:12]].mean()
        assert (line["flagged"], line["recall"]) == (flags.sum(), flags[TRUTH == 1].mean())
    theirs = -IsolationForest(random_state=0).fit(X).score_samples(X)
    assert found["auroc"].iloc[-1] == pytest.approx(roc_auc_score(TRUTH, theirs), abs=1e-3)
    assert (found["seconds"] > 0).all()


def test_other_rows_can_train_and_unknown_rows_do_not_count():
    truth = pd.Series(TRUTH).map({1: "fraud", 0: "fine"}).mask(np.arange(400) < 100)
    with pytest.warns(mv.DataWarning, match="known for 300 of 400 rows"):
        found = mv.evaluate(
            X, truth, {"mine": mv.GDE}, anomaly_value="fraud", train=samples.frame(seed=1), k=5
        )
    scores = mv.GDE().fit(samples.frame(seed=1)).decision_function(X)
    assert found.loc["mine", "auroc"] == pytest.approx(roc_auc_score(TRUTH[100:], scores[100:]))
    assert (found.attrs["rows"], found.loc["mine", "k"]) == (300, 5)


@pytest.mark.parametrize("form", ["frame", "matrix", "views", "stream"])
def test_no_column_that_repeats_the_truth_is_a_feature(form):
    almost = np.where(np.arange(400) == 333, 1, TRUTH)
    table = X.assign(kind=np.where(TRUTH, "bad", "good"), almost=almost)
    matrix = np.column_stack([X, 1 - TRUTH, almost])
    forms = {"frame": table, "matrix": matrix, "views": {"left": X, "right": table}}
    data = open_input(forms.get(form, mv.stream(matrix, memory=20_000)))
    with pytest.warns(mv.DataWarning, match=r"no features: (kind|8)$"):
        hidden = Truth.of(data, TRUTH, None).hidden_in(data)
    if form in ("matrix", "stream"):
        assert (hidden[np.arange(400)][:, 8:] == np.column_stack([0 * TRUTH, almost])).all()
    else:
        assert (hidden["right"] if form == "views" else hidden).names == [*X, "almost"]


def test_the_truth_of_images_is_among_their_columns():
    images, truth = samples.stripes(30, 3)
    data = mv.Dataset(images, {"folder": np.where(truth, "crack", "good")})
    answers = Truth.of(data, "folder", "crack")
    assert (answers.labels == truth).all()
    assert answers.hidden_in(data) is data


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [
        ("fraud", {}, "missing column 'fraud'"),
        (TRUTH[1:], {}, "each of the 400 rows"),
        (0 * TRUTH, {}, "both anomalies and normal rows"),
        (1 - 2 * TRUTH, {}, "say which label means an anomaly"),
        (TRUTH, {"detectors": "forest"}, "no detector is called 'forest'"),
        (TRUTH, {"detectors": IsolationForest()}, "expected a detector of this package"),
        (TRUTH, {"k": 0}, "k "),
    ],
)
def test_misuse_is_refused_before_any_fit(truth, options, message):
    with pytest.raises(ValueError, match=message):
        mv.evaluate(X, truth, **options)


def test_a_detector_that_was_fitted_on_the_truth_is_refused():
    table = X.assign(h=TRUTH)
    with pytest.raises(ValueError, match="fitted with the truth as a feature"):
        mv.evaluate(table, "h", mv.GDE().fit(table))

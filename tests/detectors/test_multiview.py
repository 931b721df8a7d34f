import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from mvad_jax.data.views_planting import plant_outliers

pytestmark = pytest.mark.xdist_group("multiview")
METHODS = pytest.mark.parametrize("method", ["CGAE", "MultiVAE"])
PARTS = ["reconstruction", "isolation", "cross", "alignment"]


def sources(rows=400, seed=0):
    """Three views of one of five classes: two of measurements, and one of sparse word counts."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    classes = rng.integers(5, size=rows)
    rates = world.choice([0.01, 0.5], (5, 150), p=[0.85, 0.15])
    views = {
        name: world.normal(size=(5, width))[classes] + 0.2 * rng.normal(size=(rows, width))
        for name, width in (("size", 6), ("colour", 10))
    }
    return views | {"words": rng.poisson(rates[classes]).astype(float)}, classes


def planted(seed=0):
    return plant_outliers(*sources(seed=seed), random_state=seed)


def with_gaps(views):
    """A view is missing in three rows of ten."""
    lost = np.arange(len(views["size"])) % 10
    return {
        name: np.where((lost == v)[:, None], np.nan, view)
        for v, (name, view) in enumerate(views.items())
    }, lost < 3


@functools.cache
def fitted(method):
    views = planted()[0] if method == "CGAE" else sources()[0]
    return getattr(mv, method)().fit(views | {"words": sparse.csr_array(views["words"])})


@METHODS
def test_each_kind_is_found_and_named_in_new_rows(method):
    views, kinds = planted(seed=1)
    found = fitted(method).diagnose(views)
    assert found["is_anomaly"][kinds == "normal"].mean() < 0.03
    for kind in ("attribute", "class", "both"):
        rows = np.isin(kinds, ["normal", kind])
        assert roc_auc_score(kinds[rows] == kind, found["score"][rows]) > 0.97
        assert found["is_anomaly"][kinds == kind].mean() >= 0.8
        assert (found["kind"][kinds == kind] == kind).mean() >= 0.8


@METHODS
@pytest.mark.parametrize("culprit", ["size", "colour", "words"])
def test_the_view_that_disagrees_is_named(method, culprit):
    views, classes = sources(seed=1)
    swapped = classes != classes[::-1]
    views[culprit] = views[culprit][::-1]
    assert (fitted(method).diagnose(views)["view"][swapped] == culprit).mean() > 0.9


def test_explain_gives_the_value_that_the_other_views_expect():
    views, classes = sources(seed=1)
    true, swapped = views["size"], classes != classes[::-1]
    reasons = fitted("CGAE").explain(views | {"size": true[::-1]}, top=1)[swapped]
    assert list(reasons) == ["row", "view", "column", "observed", "expected", "share"]
    assert (reasons["view"] == "size").mean() > 0.8
    reasons = reasons[reasons["view"] == "size"]
    cells = reasons["row"], reasons["column"]
    assert_array_equal(reasons["observed"], true[::-1][cells])
    miss, oddness = (np.abs(reasons[c] - true[cells]).median() for c in ("expected", "observed"))
    assert miss < oddness / 4


def test_the_parts_sum_to_the_score_and_a_wild_cell_blames_its_view():
    views, _ = planted(seed=1)
    views["colour"][0, 4] = 1e30
    found = fitted("CGAE").diagnose(views)
    assert_array_equal(found["score"], fitted("CGAE").decision_function(views))
    assert_allclose(found[[*PARTS, "out_of_range"]].sum(axis=1), found["score"], rtol=1e-4)
    assert_allclose(found.filter(like="share_").sum(axis=1), 1, rtol=1e-4)
    assert found["share_colour"][0] > 0.9
    assert len(fitted("CGAE").diagnose({name: view[:0] for name, view in views.items()})) == 0


@METHODS
def test_a_gap_alone_flags_nothing_and_takes_no_blame(method):
    views, _ = sources(seed=1)
    for lost in (["size"], ["colour"], ["words"], ["size", "words"], ["colour", "size"]):
        found = fitted(method).diagnose(views | dict.fromkeys(lost))
        assert found["is_anomaly"].mean() < 0.02
        assert not found[[f"share_{name}" for name in lost]].to_numpy().any()
    nothing = fitted(method).diagnose({name: view[:1] * np.nan for name, view in views.items()})
    assert not nothing["is_anomaly"][0]
    assert pd.isna(nothing.loc[0, ["kind", "view"]]).all()


@METHODS
def test_training_with_gaps(method):
    detector = getattr(mv, method)().fit(with_gaps(sources()[0])[0])
    views, kinds = planted(seed=1)
    views, gap = with_gaps(views)
    scores, normal = detector.decision_function(views), kinds == "normal"
    assert roc_auc_score(~normal, scores) > 0.95
    assert np.mean(scores[normal & gap] > np.quantile(scores[normal], 0.95)) < 0.1


def test_views_that_never_meet_are_an_error():
    views, _ = sources()
    views["size"][:200], views["colour"][200:] = np.nan, np.nan
    with pytest.raises(ValueError, match="no training row has two views"):
        mv.CGAE().fit([views["size"], views["colour"]])


def test_a_model_of_named_views_is_saved_whole(tmp_path):
    views, _ = planted(seed=1)
    fitted("CGAE").save(tmp_path / "model.mvad")
    loaded = mv.load(tmp_path / "model.mvad")
    assert loaded.view_names_ == list(views)
    pd.testing.assert_frame_equal(loaded.diagnose(views), fitted("CGAE").diagnose(views))


@pytest.mark.parametrize("term", ["reconstruction", "cross", "alignment"])
def test_a_term_that_is_off_is_neither_trained_nor_scored(term):
    views, _ = planted()
    detector = mv.CGAE(**{f"{term}_weight": 0}).fit(views)
    assert detector.history_[term][-1] > fitted("CGAE").history_[term][-1]
    assert (detector.diagnose(views)[PARTS] > 0).any().tolist() == [part != term for part in PARTS]


def test_the_published_form_scores_by_its_loss():
    views, kinds = planted()
    settings = {"scoring": "loss", "balance_views": False, "input_noise": 0, "code_noise": 0}
    detector = mv.CGAE(loss="squared", aggregation="derm", **settings).fit(views)
    found = detector.diagnose(views)
    assert not found["isolation"].any()
    assert roc_auc_score(kinds != "normal", found["score"]) > 0.8
    assert found["reconstruction"].mean() / 0.3 == pytest.approx(
        detector.history_["reconstruction"][-1], 0.15
    )
    assert found["alignment"].mean() / 0.4 == pytest.approx(
        detector.history_["alignment"][-1], 0.15
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"latent_spaces": 2}, "latent_spaces must be 'single' or 'separate'"),
        ({"bins": 1}, "bins must be a whole number of at least 2"),
        ({"views": {"a": "x"}}, "views must be a dict whose values are non-empty lists"),
        ({"score_weights": {"size": 1}}, "score_weights must be a dict that gives any of"),
        ({"score_weights": dict.fromkeys(PARTS, 0)}, "every term has weight 0"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        mv.CGAE(**settings).fit(sources()[0])

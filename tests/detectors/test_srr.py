import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.svm import OneClassSVM

import mvad_jax as mv
from mvad_jax.testing import samples

pytestmark = pytest.mark.xdist_group("SRR")


@dataclasses.dataclass(frozen=True)
class Sphere:
    def fit(self, key, rows, weights):
        return weights @ rows / jnp.maximum(weights.sum(), 1)

    def score(self, centre, row):
        return jnp.linalg.norm(row - centre)


def clustered(seed=0):
    """A tenth of the rows in one tight cluster, which a single Gaussian stretches to cover."""
    x, truth = samples.plane(400, 40, seed)
    x[-40:] = 1.2 + 0.02 * x[-40:]
    return x, truth


def test_refinement_drops_a_cluster_that_the_classifier_alone_learns():
    (x, truth), (new, _) = clustered(), clustered(1)
    detector = mv.SRR().fit(x)
    assert not detector.kept_[truth == 1].any()
    assert detector.kept_[truth == 0].mean() > 0.6
    assert detector.kept_by_round_.shape == (3, 400)
    assert detector.anomaly_share_ == pytest.approx(0.1, abs=0.02)
    assert roc_auc_score(truth, detector.decision_function(new)) > 0.99
    assert roc_auc_score(truth, mv.GDE().fit(x).decision_function(new)) < 0.96


def test_a_whole_kind_of_row_that_is_dropped_does_not_outrank_the_anomalies():
    x, new = samples.plane(400)[0], samples.plane(400, 40, seed=1)[0]
    x[:, 0] = new[:, 0] = np.arange(400) < 60
    truth, judged = np.arange(100) >= 60, np.r_[new[:60], new[-40:]]
    lenient, strict = (
        mv.SRR(classifier=mv.GDE(flag_step=1), reprieve=r).fit(x) for r in (True, False)
    )
    assert not lenient.kept_[:60].any()
    # The flag keeps a tenth of its variance, and a step of 1 is measured against that.
    assert np.median(lenient.decision_scores_[:60]) < 1.1 * (0.1 * 0.15 * 0.85) ** -0.5
    assert roc_auc_score(truth, lenient.decision_function(judged)) > 0.7
    assert roc_auc_score(truth, strict.decision_function(judged)) < 0.1


def test_a_given_share_is_used_and_clean_rows_are_all_kept():
    x, _ = clustered()
    assert mv.SRR(contamination=0.1).fit(x).anomaly_share_ == pytest.approx(0.1)
    assert mv.SRR(contamination=0, false_alarm_rate=0.1).fit(x).kept_.sum() == 320


@pytest.mark.parametrize("rows", [10, 400])
def test_refining_nearly_everything_away_still_ranks(rows):
    x = samples.plane(rows)[0]
    detector = mv.SRR(anomaly_share=0.5).fit(x)
    assert detector.kept_.sum() >= max(8, rows // 4)
    scores = detector.decision_function(x[:1] + np.arange(1, 5)[:, None] * np.eye(8)[0])
    assert (np.diff(scores) > 0).all()


def test_a_classifier_of_ones_own_works_but_cannot_be_saved(tmp_path):
    x, truth = samples.plane(400, 12)
    x[truth == 1] += 4
    detector = mv.SRR(classifier=Sphere()).fit(x)
    assert not detector.kept_[truth == 1].any()
    assert roc_auc_score(truth, detector.decision_scores_) > 0.99
    with pytest.raises(ValueError, match="your own code, from the setting classifier"):
        detector.save(tmp_path / "model.mvad")


def test_a_table_alternates_with_goads_representation(tmp_path):
    x, truth = samples.plane(400, 12)
    goad = mv.GOAD(projections=8)
    detector = mv.SRR(classifier=mv.GDE(), representation=goad, epochs=6).fit(x)
    assert len(detector.kept_by_round_) == 3 + len([1, 2, 5, 6])
    assert len(detector.history_["loss"]) == 6
    assert detector.history_["loss"][-1] < detector.history_["loss"][0] / 2
    assert roc_auc_score(truth, detector.decision_scores_) > 0.95
    detector.save(tmp_path / "model.mvad")
    loaded = mv.load(tmp_path / "model.mvad")
    assert (loaded.kept_ == detector.kept_).all()
    assert (loaded.decision_function(x) == detector.decision_scores_).all()


def test_cutpaste_learns_to_find_a_displaced_patch():
    images = samples.stripes(400)[0]
    images[-12:, 1:4, 2:5] = 230
    detector = mv.SRR(representation="cutpaste", epochs=15).fit(images)
    assert detector.history_["accuracy"][-1] > 0.6
    assert roc_auc_score(np.arange(400) >= 388, detector.decision_scores_) > 0.9
    blame = detector.residual_map(images[-12:])
    assert blame[:, 1:4, 2:5].sum() > blame.sum() / 2


def test_nested_settings_follow_scikit_learn():
    detector = clone(mv.SRR(classifier=mv.GDE())).set_params(classifier__shrinkage=0.2)
    assert repr(detector) == "SRR(classifier=GDE(shrinkage=0.2))"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classifier": OneClassSVM()}, r"classifier must be a one-class detector such as GDE\(\)"),
        ({"classifier": mv.GDE}, "classifier must be"),
        ({"classifier": mv.DERM()}, "classifier must be"),
        ({"classifier": mv.GDE(shrinkage=2)}, "shrinkage must be a number from 0 to 1"),
        ({"representation": "rotation"}, "for a table, representation must be 'goad' or None"),
        ({"votes": 6}, r"votes must be at most members \(5\)"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        mv.SRR(**settings).fit(samples.frame())

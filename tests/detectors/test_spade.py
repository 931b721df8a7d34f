import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.metrics import f1_score, log_loss, roc_auc_score

import mvad_jax as mv
from mvad_jax.methods.one_class import GaussianDensity
from mvad_jax.methods.refinement.pseudo_labels import Groups
from mvad_jax.methods.spade.model import SelfTraining
from mvad_jax.testing import samples

pytestmark = pytest.mark.xdist_group("SPADE")

KINDS = np.repeat([0, 1, 2], [360, 20, 20])
PLACE = np.arange(400)
NORMAL, KNOWN = PLACE <= 40, (PLACE >= 360) & (PLACE < 370)


def two_kinds(seed=0):
    """Kind 1 is a shift in one direction; kind 2, which is never labelled, is off the plane."""
    x = samples.plane(400, 20, seed)[0]
    x[KINDS == 1, :2] += 1.5
    return x


def aurocs(detector):
    scores = detector.decision_function(two_kinds(seed=1))
    return [roc_auc_score(KINDS[other != KINDS] > 0, scores[other != KINDS]) for other in (2, 1)]


@pytest.mark.parametrize(
    "labelled", [NORMAL | KNOWN, KNOWN, NORMAL], ids=["both", "positive only", "negative only"]
)
def test_known_and_new_kinds_are_found(labelled):
    labels = np.where(labelled, KINDS > 0, -1)
    detector = mv.SPADE().fit(two_kinds(), labels)
    assert min(aurocs(detector)) > 0.95
    pseudo = detector.pseudo_labels_
    assert_array_equal(pseudo[labelled], labels[labelled])
    assert (KINDS[pseudo == 0] == 0).mean() > 0.98
    assert (KINDS[~labelled & (pseudo == 1)] > 0).mean() > 0.8
    assert detector.cuts_.shape == (5, 2)
    assert f1_score(KINDS > 0, detector.labels_) > 0.7


def test_labels_find_anomalies_that_no_distance_would():
    x, new = np.random.default_rng(0).normal(size=(2, 400, 8))
    order = np.argsort(x[:, 0])
    labels = np.full(400, -1)
    labels[order[-40::4]], labels[order[:328:8]] = 1, 0
    truth = new[:, 0] > 1.28
    assert roc_auc_score(truth, mv.SPADE().fit(x, labels).decision_function(new)) > 0.85
    assert roc_auc_score(truth, mv.GDE().fit(x).decision_function(new)) < 0.8


def test_the_predictor_vetoes_calling_such_anomalies_normal():
    x = np.random.default_rng(0).normal(size=(400, 8))
    order = np.argsort(x[:, 0])
    labels = np.full(400, -1)
    labels[order[-40::4]], labels[order[:328:8]] = 1, 0
    hidden = np.setdiff1d(order[-40:], order[-40::4])
    assert 0 not in mv.SPADE().fit(x, labels).pseudo_labels_[hidden]
    assert 0 in mv.SPADE(veto=0).fit(x, labels).pseudo_labels_[hidden]


def test_a_label_column_is_read_and_is_no_feature():
    frame = pd.DataFrame(two_kinds(), columns=samples.COLUMNS)
    verdicts = np.where(KNOWN, "Fraud", np.where(NORMAL, "fine", ""))
    named = mv.SPADE(anomaly_value="fraud").fit(frame.assign(verdict=verdicts), "verdict")
    plain = mv.SPADE().fit(frame, labels=np.where(NORMAL | KNOWN, KNOWN, np.nan))
    assert_array_equal(named.decision_function(frame), plain.decision_scores_)


def test_every_row_may_be_labelled():
    detector = mv.SPADE().fit(two_kinds(), KINDS > 0)
    assert min(aurocs(detector)) > 0.95
    assert_array_equal(detector.pseudo_labels_, KINDS > 0)


def test_the_published_form_learns_the_labelled_kind():
    detector = mv.SPADE.published(epochs=100, learning_rate=0.01)
    detector.fit(two_kinds(), np.where(NORMAL | KNOWN, KNOWN, -1))
    assert len(detector.history_["loss"]) == 100
    assert detector.fitted_.trained.method.hidden == (4, 4)
    assert aurocs(detector)[0] > 0.9


def test_the_loss_is_the_papers_sum():
    method = SelfTraining((4, 4), (8,), GaussianDensity(), 5, "code")
    params = method.init(np.random.default_rng(0), np.zeros((1, *method.shape), np.float32))
    x, labels = two_kinds()[:8].astype(np.float32), np.array([1, 0, 0, 0, 1, 0, -1, -1])
    batch = Groups(*((x[part], labels[part]) for part in np.s_[:1, 1:4, 4:]))
    hyper = {"alpha": 2.0, "beta": 3.0, "anomaly_weight": 0.25}
    _, logits, rebuilt = jax.device_get(jax.jit(method.network.apply)(params, x))
    expected = (
        log_loss(labels[:4], expit(logits[:4]))
        + 2 * log_loss(labels[4:6], expit(logits[4:6]), normalize=False) / 4
        + 3 * np.mean((rebuilt - x) ** 2)
    )
    loss, _ = jax.jit(method.loss)(params, jax.random.key(0), batch, hyper)
    assert loss == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "expected a label for each row"),
        (KINDS[:5], "each of the 400 rows, not 5"),
        (KINDS, "unknown labels 2"),
        (np.full(400, -1), "no row is labelled"),
    ],
)
def test_bad_labels_are_errors(labels, message):
    with pytest.raises(ValueError, match=message):
        mv.SPADE().fit(two_kinds(), labels)

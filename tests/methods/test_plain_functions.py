"""Each method runs on arrays alone, and gives what its detector gives."""

import importlib

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from mvad_jax.methods.audit import fit as audit
from mvad_jax.methods.template import Cells, TrainingData
from mvad_jax.testing import samples
from mvad_jax.training import complete

X = samples.plane(400, 12)[0]
LABELS = np.select([np.arange(400) <= 40, np.arange(400) >= 397], [0, 1], -1)


@pytest.mark.parametrize(
    ("name", "known"),
    [
        pytest.param(name, known, id=name, marks=pytest.mark.xdist_group(name))
        for name, known in {"DERM": {}, "SRR": {}, "RDA": {}, "SPADE": {"labels": LABELS}}.items()
    ],
)
def test_a_plain_fit_equals_the_detectors(name, known):
    method = importlib.import_module(f"mvad_jax.methods.{name.lower()}.fit")
    detector = getattr(mv, name)(random_state=5).fit(X, **known)
    features = detector.encode(X)
    data = TrainingData.of(features, **known)
    trained = complete(method.fit(np.random.default_rng(5), data, method.Settings()))
    assert_allclose(trained.scores(features), detector.decision_scores_, rtol=1e-4, atol=1e-5)
    traced = jax.eval_shape(trained.method.score, trained.params, Cells.of(features))
    assert traced.shape == (400,)


@pytest.mark.xdist_group("AutoDetector")
def test_the_default_runs_on_a_standardised_array():
    x, truth = samples.plane(400, 12)
    x = (x - x.mean(0)) / x.std(0)
    trained = complete(audit.fit(np.random.default_rng(0), TrainingData.of(x), audit.Settings()))
    assert roc_auc_score(truth, trained.scores(x)) > 0.95

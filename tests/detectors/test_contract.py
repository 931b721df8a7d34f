"""Our detectors under the contract."""

import numpy as np
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from mvad_jax.testing import samples
from mvad_jax.testing.contract import *  # noqa: F403
from tests.detectors.cases import CASES


def test_every_detector_is_listed():
    assert {case.name for case in CASES} == set(mv.DETECTOR_MODULES)


def test_distance_from_the_mean_fails_on_the_sample():
    x, truth = samples.plane(400, 12)
    assert roc_auc_score(truth, np.square(x - x.mean(0)).sum(1)) < 0.55

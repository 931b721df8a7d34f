import numpy as np
import pytest

import mvad_jax as mv
from mvad_jax.testing import samples

pytestmark = pytest.mark.xdist_group("GDE")


def test_a_gap_is_no_anomaly():
    detector, new = mv.GDE().fit(samples.frame()), samples.frame(seed=1)
    gapped = detector.decision_function(new.assign(a=np.nan))
    assert (gapped <= detector.decision_function(new) + 1e-3).all()


def test_the_reason_names_a_cell_that_breaks_a_relation_and_what_was_expected():
    detector, new = mv.GDE().fit(samples.frame()), samples.frame(seed=1).query("abs(c) > 0.7")
    reasons = detector.explain(new.assign(c=0.0), top=1)
    assert (reasons["column"] == "c").mean() > 0.95
    assert np.median(np.abs(reasons["expected"].to_numpy(float) - new["c"].to_numpy())) < 0.1


def test_goad_runs_the_given_epochs():
    history = mv.GOAD(epochs=4).fit(samples.frame()).history_
    assert len(history["loss"]) == 4
    assert history["naming"][-1] < history["naming"][0]
    assert mv.GOAD(epochs=4, batch_size=100).one_class(rows=400).steps == 16

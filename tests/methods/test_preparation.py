import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import scale

from mvad_jax.methods.one_class.preparation import Tempering, prepare
from mvad_jax.methods.template import Cells
from mvad_jax.testing import samples


@pytest.fixture
def columns():
    rng = np.random.default_rng(0)
    return np.c_[rng.lognormal(size=500), 9 * (np.arange(500) < 3), np.zeros(500)].astype("f")


def test_tails_are_drawn_in_and_flags_get_their_step(columns):
    tempering = Tempering.fit(columns, np.ones(columns.shape, bool), knee=1, flag_step=0.3)
    tail, flag, constant = tempering.apply(columns).T
    assert tail.std() == pytest.approx(1, rel=1e-4)
    assert tail.max() < scale(columns[:, 0].astype(float)).max() / 2
    assert np.ptp(flag) == pytest.approx(0.3)
    assert not constant.any()
    assert_allclose(tempering.invert(tempering.apply(columns)), columns, rtol=1e-4, atol=1e-5)


def test_with_both_rules_off_columns_are_only_standardised(columns):
    rows = Tempering.fit(columns, np.ones(columns.shape, bool), None, None).apply(columns)
    assert_allclose(rows - rows.mean(0), scale(columns.astype(float)), atol=1e-4)


def test_gaps_are_filled_from_the_rest_of_the_row():
    x = samples.plane()[0].astype(np.float32)
    observed = np.ones(x.shape, bool)
    observed[:20, 0] = False
    preparation, rows = prepare(np.random.default_rng(0), Cells(x * observed, observed), 8.0, 1.0)
    assert_allclose(preparation.tempering.invert(rows), x, atol=0.2)

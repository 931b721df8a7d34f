import decimal

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mvad_jax.losses import derm, erm, gradient_weights, log_derm, term

LOSSES = np.array([0.5, 1.0, 2.0, 16.0], np.float32)
AGGREGATES = {
    "erm": lambda losses, weights=None: erm(losses, weights),
    "derm": lambda losses, weights=None: derm(losses, 0.5, weights),
    "log_derm": lambda losses, weights=None: log_derm(losses, 0.5, weights),
    "steep term": lambda losses, weights=None: term(losses, -2.0, weights),
    "gentle term": lambda losses, weights=None: term(losses, 0.01, weights),
}
each_aggregate = pytest.mark.parametrize("aggregate", AGGREGATES.values(), ids=AGGREGATES)
term_and_slopes = jax.jit(jax.value_and_grad(term, (0, 1)))


def exact_term(losses, t):
    with decimal.localcontext(prec=120):
        values, t = [decimal.Decimal(float(loss)) for loss in losses], decimal.Decimal(float(t))
        if not t:
            return float(sum(values) / len(values))
        top = max(t * value for value in values)
        return float((top + (sum((t * v - top).exp() for v in values) / len(values)).ln()) / t)


def test_values_worked_out_on_paper():
    assert erm(LOSSES) == 4.875
    assert derm(LOSSES, 1.0) == pytest.approx(2)  # The fourth root of 16.
    assert derm(LOSSES, 3.0) == pytest.approx(8)
    assert term(np.log([1, 3]), 1.0) == pytest.approx(np.log(2))
    assert derm(LOSSES, 1.0, LOSSES) == pytest.approx(scipy.stats.gmean(LOSSES, weights=LOSSES))


@pytest.mark.parametrize("t", [0, 1e-12, -1e-7, 1e-4, -0.01, 0.089, 0.091, -1, 50])
def test_term_and_its_weights_are_exact_at_any_tilt(t):
    value, (weights, _) = term_and_slopes(LOSSES, float(t))
    assert value == pytest.approx(exact_term(LOSSES, t), rel=2e-6)
    assert_allclose(weights, scipy.special.softmax(t * LOSSES.astype(float)), rtol=1e-4, atol=1e-7)


def test_the_slope_of_term_in_t_at_zero_is_half_the_variance():
    assert term_and_slopes(LOSSES, 0.0)[1][1] == pytest.approx(LOSSES.var() / 2)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.lists(st.floats(0, 2.0**100, width=32, allow_subnormal=False), min_size=4, max_size=4),
    st.floats(-100, 100, width=32, allow_subnormal=False),
)
def test_term_is_accurate_from_zero_to_huge_losses(losses, t):
    value, (weights, _) = term_and_slopes(np.float32(losses), t)
    assert value == pytest.approx(exact_term(losses, t), rel=1e-4, abs=1e-6)
    assert weights.sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("t", "scale"), [(1.0, 1.0), (0.1, 1e-4), (2.0, 1e6)])
def test_derm_weights_are_inverse_to_the_loss_whatever_t_and_the_scale(t, scale):
    weights = gradient_weights(derm, scale * LOSSES, t=t)
    assert_allclose(weights, t * (2 * scale) ** t / (4 * scale * LOSSES), rtol=1e-4)


@each_aggregate
@pytest.mark.parametrize("losses", [[0, 0, 0, 0], [0, 1, 2, 1e30], [3e37, 3e37, 3e37, 3e37]])
def test_finite_at_the_extremes(aggregate, losses):
    value, weights = jax.value_and_grad(aggregate)(jnp.array(losses, jnp.float32))
    assert np.isfinite(value)
    assert np.isfinite(weights).all()


@each_aggregate
def test_weights_count_as_repeats_and_zero_removes_a_row(aggregate):
    spoiled, weights = jnp.array([0.5, 1.0, 2.0, jnp.inf]), jnp.array([2.0, 1.0, 1.0, 0.0])
    value, slopes = jax.value_and_grad(aggregate)(spoiled, weights)
    assert_allclose(value, aggregate(jnp.array([0.5, 0.5, 1.0, 2.0])), rtol=1e-5, atol=1e-7)
    assert np.isfinite(slopes).all()
    assert slopes[3] == 0
    assert np.isfinite(aggregate(spoiled, 0 * weights))


def test_a_sweep_over_t_is_one_vmap():
    assert_allclose(jax.vmap(derm, (None, 0))(LOSSES, jnp.array([1.0, 2.0])), [2, 4], rtol=1e-6)

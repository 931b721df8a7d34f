import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import minimize

from mvad_jax.losses import prox_l1, prox_l21

X = np.array([[3.0, -4.0, 0.2], [0.3, 0.1, -0.4]], np.float32)
OPERATORS = {
    "cells": (prox_l1, lambda s: np.abs(s).sum()),
    "rows": (lambda x, t: prox_l21(x, t, 1), lambda s: np.linalg.norm(s, axis=1).sum()),
    "columns": (lambda x, t: prox_l21(x, t, 0), lambda s: np.linalg.norm(s, axis=0).sum()),
}
each_operator = pytest.mark.parametrize(("prox", "norm"), OPERATORS.values(), ids=OPERATORS)


def test_values_worked_out_on_paper():
    np.testing.assert_allclose(prox_l1(X, 0.3), [[2.7, -3.7, 0], [0, 0, -0.1]], atol=1e-6)
    x = jnp.array([[3.0, 0.0], [4.0, 0.5]])
    np.testing.assert_allclose(prox_l21(x, 1.0, axis=0), [[2.4, 0], [3.2, 0]], atol=1e-6)


@each_operator
def test_solves_the_minimisation_that_defines_it(prox, norm):
    def objective(s):
        return np.square(s - X.ravel()).sum() / 2 + 0.7 * norm(s.reshape(X.shape))

    ours = np.asarray(prox(X, 0.7), float).ravel()
    searched = minimize(objective, X.ravel().astype(float), method="BFGS", tol=1e-10)
    assert objective(ours) <= searched.fun + 1e-6
    np.testing.assert_allclose(ours, searched.x, atol=0.05)


@each_operator
@pytest.mark.parametrize("threshold", [0.0, 1.0])
def test_gradients_are_finite_at_zero(prox, norm, threshold):
    gradients = jax.grad(lambda x, t: prox(x, t).sum(), (0, 1))(jnp.zeros((2, 3)), threshold)
    assert all(np.isfinite(gradient).all() for gradient in gradients)


@each_operator
def test_a_path_of_thresholds_runs_from_the_input_to_zero(prox, norm):
    path = jax.jit(jax.vmap(prox, (None, 0)))(X, jnp.array([0.0, 1.0, 10.0]))
    np.testing.assert_allclose(path[0], X)
    assert norm(path[0]) > norm(path[1]) > norm(path[2]) == 0


def test_l21_over_several_axes_treats_an_image_as_one_vector():
    images = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    flat = prox_l21(images.reshape(2, -1), 30.0, axis=1)
    np.testing.assert_allclose(prox_l21(images, 30.0, axis=(1, 2)).reshape(2, -1), flat)

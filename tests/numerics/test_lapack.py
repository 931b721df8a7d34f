import re

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from mvad_jax.methods.one_class.mixture import MixtureDensity
from mvad_jax.methods.one_class.svm import KernelBoundary
from mvad_jax.numerics import lapack

ROOTS = np.tril(np.random.default_rng(0).uniform(1, 2, (2, 3, 3))).astype(np.float32)
MATRICES = ROOTS @ ROOTS.swapaxes(1, 2)


def test_batches_and_gradients_have_their_usual_values():
    assert_allclose(jax.jit(jax.vmap(lapack.cholesky))(MATRICES), ROOTS, rtol=1e-4)

    def log_determinant(matrix):
        return 2 * jax.numpy.log(lapack.cholesky(matrix).diagonal()).sum()

    slopes = jax.jit(jax.vmap(jax.grad(log_determinant)))(MATRICES)
    assert_allclose(slopes, np.linalg.inv(MATRICES), atol=1e-4)


@pytest.mark.parametrize("classifier", [MixtureDensity(), KernelBoundary()])
def test_no_fit_gives_lapack_a_batch_on_which_threads_could_deadlock(classifier):
    members = jax.jit(jax.vmap(classifier.fit, (None, None, 0)))
    traced = members.trace(jax.random.key(0), np.ones((20, 6)), np.ones((5, 20)))
    text = traced.lower(lowering_platforms=("cpu",)).as_text()
    operands = re.findall(r"custom_call @lapack_.* : \(tensor<([\dx]+)xf32>", text)
    assert {shape.count("x") for shape in operands} == {1}

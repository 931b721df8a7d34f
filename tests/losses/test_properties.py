"""Every public loss against its definition in float64, in each type that it may be given."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_softmax, logsumexp, softmax
from scipy.stats import norm

from mvad_jax import losses

INF, NAN = np.inf, np.nan
BINS, PRESENT = np.array([0, 2]), np.array([True, True, True, False])
OTHERS = PRESENT[None] & ~np.eye(4, dtype=bool)
PAIRS = OTHERS & PRESENT[:, None]
RNG = np.random.default_rng(0)


class Case(NamedTuple):
    """A loss of float arguments, its definition, and points that strain half precision."""

    definition: Callable
    points: list
    call: Callable = lambda loss, *arguments: loss(*arguments)
    keeps_type: bool = False


def cross_entropy(logits):
    return -log_softmax(logits, 1)[[0, 1], BINS]


def total_correlation(z, mean, log_variance):
    densities = norm.logpdf(z[:, None], mean[None], np.exp(log_variance / 2)[None])
    joint, marginals = logsumexp(densities.sum(2), 1), logsumexp(densities, 1).sum(1)
    return np.mean(joint - marginals) + (z.shape[1] - 1) * np.log(len(z))


WEIGHTED = [
    ([0.5, 1, 2, 16], -0.5, [1, 2, 3, 4]),
    ([0.5, 1, 2, 3], 0.05, [1, 0, 2, 0]),
    ([1, 2, 3, 900], -0.01, [1, 1, 1, 0]),
    ([0.5, 4, 2, 1], 1.5, [0, 1, 1, 0]),
    ([6e4, 6e4, 5e4, 4e4], 1e-4, [6e4, 6e4, 6e4, 1e4]),
]
LOGITS = [[[20, 17, 0], [1, 2, 3]], [[1e3, 1e3, 996], [-6e4, 6e4, 0]], [[0, -INF, 1], [-INF, 0, 0]]]
CODES = [RNG.normal(size=(4, 2)), [[6e4, 512], [6e4, 1], [-300, 0.5], [NAN, INF]]]
CASES = {
    "erm": Case(
        lambda x, t, w: w @ x / w.sum(), WEIGHTED, lambda erm, x, t, weights: erm(x, weights)
    ),
    "log_derm": Case(lambda x, t, w: t * w @ np.log(x) / w.sum(), WEIGHTED),
    "derm": Case(lambda x, t, w: np.prod(x ** (t * w / w.sum())), WEIGHTED),
    "term": Case(
        lambda x, t, w: logsumexp(t * x, b=w / w.sum()) / t,
        [*WEIGHTED, ([1, 2, INF, 3], -1, [1, 1, 1, 0])],
    ),
    "gradient_weights": Case(
        lambda x, t: softmax(t * x),
        [([1, 2, 3], 0.25), ([1, 2, INF], -1), ([6e4, 0, 1], -2)],
        lambda weights, x, t: weights(losses.term, x, t=t),
    ),
    "gaussian_kl": Case(
        lambda mean, lv: (mean**2 + np.exp(lv) - 1 - lv) / 2,
        [([0, 300, 1], [0.02, -20, 15]), ([0, 0, -1], [0, -0.03, 1])],
    ),
    "total_correlation": Case(
        total_correlation,
        [RNG.normal(size=(3, 4, 2)), ([[0, 0], [0, 1], [300, 1], [1, 1]],) * 2 + ([[-12, 0]] * 4,)],
        lambda loss, *arguments: loss(*arguments, dataset_size=4),
    ),
    "bin_cross_entropy": Case(
        cross_entropy, [(x,) for x in LOGITS], lambda loss, logits: loss(logits, BINS)
    ),
    "gumbel_reconstruction": Case(
        lambda logits, temperature: cross_entropy(logits / temperature).sum(),
        [(x, 0.75) for x in LOGITS],
        lambda loss, logits, temperature: loss(None, logits, BINS, temperature),
    ),
    "mean_of_others": Case(
        lambda codes: np.array([codes[others].mean(0) for others in OTHERS]),
        [(x,) for x in CODES],
        lambda mean, codes: mean(codes, PRESENT),
        keeps_type=True,
    ),
    "alignment": Case(
        lambda x: sum(np.sum((x[v] - x[u]) ** 2) for v, u in np.argwhere(np.triu(PAIRS))),
        [(x,) for x in CODES],
        lambda loss, codes: loss(codes, PRESENT),
    ),
    "cross_reconstruction": Case(
        lambda x: x[PAIRS].sum(),
        [(RNG.random((4, 4)),), (np.where(PAIRS, 6e4, NAN),)],
        lambda loss, x: loss(x, PRESENT),
    ),
    "prox_l1": Case(
        lambda x, cut: np.sign(x) * np.maximum(abs(x) - cut, 0),
        [([-3, 0.5, 0], 1), ([6e4, -6e4, 1e-3], 1e4), ([1e-4, -3e-4, 0.1], 2e-4)],
        keeps_type=True,
    ),
    "prox_l21": Case(
        lambda x, cut: x * np.maximum(1 - cut / np.linalg.norm(x, axis=1, keepdims=True), 0),
        [
            ([[300, 400], [1, 2]], 250),
            ([[3e-4, 4e-4], [0.1, 0]], 2e-4),
            ([[6e4, -6e4], [6e4, 0]], 5e4),
            ([[3, 4], [0, 0]], 1),
        ],
        lambda prox, x, cut: prox(x, cut, axis=1),
        keeps_type=True,
    ),
    "logistic_interval": Case(
        lambda low, high: np.where(low > 0, expit(-low) - expit(-high), expit(high) - expit(low)),
        [([0, 20, -21], [0.01, 21, -20]), ([-INF, -INF, 3], [INF, -2, INF])],
    ),
    "contaminated_likelihood": Case(
        lambda ratio, share: -np.log((1 - share) * ratio + share),
        [([0, 1.01, 6e4], 1e-3), ([1e-3, 0.99, 2], 0.5)],
    ),
}
TYPES = [jnp.float32, jnp.bfloat16, jnp.float16]


def mixed(values):
    """One number in which each entry counts differently."""
    return (values.ravel() * np.linspace(1, 0.5, values.size, dtype=np.float32)).sum()


def central_differences(function, arguments, place):
    """The slope by each finite entry of one argument, and zero by the others."""
    slopes = np.zeros(arguments[place].shape)
    for entry in filter(np.isfinite(arguments[place]).__getitem__, np.ndindex(slopes.shape)):
        step, ends = 1e-6 * (abs(arguments[place][entry]) or 1), []
        for sign in (1, -1):
            moved = [argument.copy() for argument in arguments]
            moved[place][entry] += sign * step
            ends.append(function(*moved))
        slopes[entry] = mixed(ends[0] - ends[1]) / (2 * step)
    return slopes


@pytest.mark.parametrize("name", losses.__all__)
def test_values_and_slopes_match_float64_in_every_type(name):
    case = CASES[name]

    def value_and_slopes(*arguments):
        def total(arguments):
            value = case.call(getattr(losses, name), *arguments)
            return mixed(value), value

        return jax.grad(total, has_aux=True)(arguments)[::-1]

    points = [np.array(argument, float) for argument in zip(*case.points, strict=True)]
    given = [[argument.astype(dtype) for argument in points] for dtype in TYPES]
    results = jax.jit(lambda: [jax.vmap(value_and_slopes)(*typed) for typed in given])()
    for dtype, typed, (values, slopes) in zip(TYPES, given, results, strict=True):
        rounding = max(float(jnp.finfo(dtype).eps), 1e-4)
        assert values.dtype == (dtype if case.keeps_type else jnp.float32)
        for at in range(len(case.points)):
            exact = [np.array(argument[at], float) for argument in typed]
            with np.errstate(divide="ignore"):
                value = case.definition(*exact)
                expected = [
                    central_differences(case.definition, exact, place)
                    for place in range(len(exact))
                ]
            rtol, atol = rounding if case.keeps_type else 1e-4, min(1e-6, abs(value).max() / 1e4)
            assert_allclose(np.asarray(values[at], float), value, rtol, atol, err_msg=f"{at}")
            for found, slope in zip(slopes, expected, strict=True):
                # A slope has its argument's type, and float16 ends at 65,504.
                fits = abs(slope) < float(jnp.finfo(dtype).max)
                found, atol = np.asarray(found[at], float), 1e-5 * max(1, abs(slope).max())
                assert_allclose(found[fits], slope[fits], 2 * rounding, atol, err_msg=f"{at}")


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: losses.bin_cross_entropy(jnp.zeros((3, 2)), jnp.array([-1, 2, 0.5])), [NAN] * 3),
        (lambda: losses.term(jnp.array([1, INF]), 1.0), INF),
        (lambda: losses.term(jnp.array([1, INF]), 0.0), INF),
        (lambda: losses.term(jnp.array([INF, INF]), -1.0), INF),
        (lambda: losses.term(jnp.array([1, NAN]), -1.0), NAN),
        (lambda: losses.term(jnp.zeros(0), -1.0), 0),
        (lambda: losses.term(jnp.array([1, 3e38]), 1.0, jnp.array([1, 0])), 1),
        (lambda: losses.derm(jnp.array([2, -1]), 1.0, jnp.array([1, 0])), 2),
        (lambda: losses.prox_l21(jnp.array([3e30, 4e30]), 2.5e30, 0), [1.5e30, 2e30]),
        (lambda: losses.prox_l21(jnp.array([3e-30, 4e-30]), 2.5e-30, 0), [1.5e-30, 2e-30]),
        (lambda: losses.prox_l21(jnp.array([NAN, 4]), 1, 0), [NAN, NAN]),
        (lambda: losses.prox_l21(jnp.array([3, 4]), INF, 0), [0, 0]),
        (lambda: jax.grad(lambda x: losses.prox_l21(x, 0, 0).sum())(jnp.zeros(2)), [1, 1]),
        (lambda: losses.logistic_interval(jnp.array([INF, 200]), jnp.array([INF, 0])), [0, 0]),
        (lambda: losses.mean_of_others(jnp.array([[1e30], [1.0]]))[:, 0], [1, 1e30]),
        (lambda: losses.total_correlation(*jnp.zeros((2, 2, 2)), jnp.full((2, 2), -100), 2**33), 0),
    ],
)
def test_edges(call, expected):
    assert_allclose(jax.jit(call)(), expected, rtol=1e-5, atol=0 if np.any(expected) else 1e-4)

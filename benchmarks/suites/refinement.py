"""Refinement beside the same ensemble of scikit-learn Gaussians, and its growth with the rows."""

import functools
import statistics
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from sklearn.covariance import OAS
from sklearn.mixture import GaussianMixture

from benchmarks.measure import compare, in_new_process, seconds
from mvad_jax.methods.one_class import GaussianDensity
from mvad_jax.methods.refinement.consensus import Consensus, refine

COLUMNS, MEMBERS, ROUNDS, SHARE = 32, 5, 3, 0.05
FIT = """
import numpy, mvad_jax
x = numpy.random.default_rng(0).normal(size=(10**6, 32))
labels = numpy.full(len(x), -1)
labels[:1000], labels[1000:10_000] = 1, 0
x[:20_000:2, :4] += 4
mvad_jax.{method}().fit(x, labels)
"""


def run(data: Path) -> None:
    x = np.random.default_rng(0).standard_normal((10**6, COLUMNS), np.float32)
    for name, member in (("OAS", oas_scores), ("GaussianMixture(1)", mixture_scores)):
        compare(
            f"{ROUNDS} rounds of refinement on 100,000 rows, against scikit-learn's {name}",
            functools.partial(ours, x[:100_000]),
            functools.partial(scikit_learn, member, x[:100_000]),
        )
    for rows in (125_000, 250_000, 500_000, 10**6):
        times = [seconds(functools.partial(ours, x[:rows])) for _ in range(4)]
        median = statistics.median(times[1:])
        print(f"refinement of {rows:,} rows: {median:.3g} s, {median / rows * 1e6:.2f} us a row")
    for method in ("SRR", "SPADE"):
        cost = in_new_process(FIT.format(method=method))
        print(f"{method}, fitting and scoring a million rows in a new process:", cost, flush=True)


def ours(x: np.ndarray) -> np.ndarray:
    rule, key = Consensus.published(MEMBERS), jax.random.key(0)
    outcome = refine(GaussianDensity(), key, x, rule=rule, rounds=ROUNDS, anomaly_share=SHARE)
    return np.asarray(outcome.kept)[-1]


def scikit_learn(
    member: Callable[[np.ndarray, np.ndarray], np.ndarray], x: np.ndarray
) -> np.ndarray:
    rng, kept = np.random.default_rng(0), np.ones(len(x), bool)
    for _ in range(ROUNDS):
        parts = np.array_split(rng.permutation(np.flatnonzero(kept)), MEMBERS)
        scores = np.array([member(x[part], x) for part in parts])
        kept = (scores <= np.quantile(scores, 1 - 2 * SHARE, axis=1, keepdims=True)).all(0)
    return kept


def oas_scores(train: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The same estimate as ours."""
    return OAS().fit(train).mahalanobis(x)


def mixture_scores(train: np.ndarray, x: np.ndarray) -> np.ndarray:
    """scikit-learn's quickest Gaussian scores: no shrinkage, no k-means start, and float32."""
    return -GaussianMixture(1, init_params="random", tol=1e9).fit(train).score_samples(x)

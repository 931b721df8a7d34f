"""Statistics that are found for many columns at once are those of each column alone."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mvad_jax.data.columns.layout import read_training_table
from mvad_jax.data.encoders.cellwise.encoder import CellEncoder
from mvad_jax.methods.cellwise.quantiles import Quantiles
from mvad_jax.methods.ensemble.marginals import Marginals
from mvad_jax.numerics.ordered import Ordered

ROWS = 3001


@pytest.fixture(scope="module")
def table():
    """Wide enough for several blocks of columns, and long enough for several of rows."""
    rng = np.random.default_rng(0)
    normal, some = rng.normal(size=ROWS), rng.random(ROWS) < 0.1
    kinds = [
        *(normal, normal.round(1), normal.round(2), np.exp(2 * normal), some, 0 * normal),
        *(np.where(some, code, np.exp(normal)) for code in (-999, 0, 9999, np.inf)),
        rng.choice([0.07, 0.19, 0.2], ROWS),
    ]
    numbers = np.tile(np.transpose(kinds), 8)
    shares = np.repeat([0, 0.01, 0.1, 0.5, 0.9, 0.999, 1, 0], len(kinds))
    return np.where(rng.random(numbers.shape) < shares, np.nan, rng.permuted(numbers, axis=0))


def test_runs_are_the_counts_of_distinct_values(table):
    ordered = Ordered.of(table)
    runs = ordered.runs(fewest=2)
    for at, own in runs.of_columns(np.arange(table.shape[1])):
        values, counts = np.unique(table[~np.isnan(table[:, at]), at], return_counts=True)
        assert_array_equal(ordered.at(runs.starts[own], at), values[counts >= 2])
        assert_array_equal(runs.counts[own], counts[counts >= 2])


@pytest.mark.parametrize("kind", [Marginals, Quantiles])
def test_knots_do_not_depend_on_other_columns(table, kind):
    values, observed = table.clip(max=1e4).astype(np.float32), ~np.isnan(table)
    together = kind.fit(values, observed)
    for at in range(table.shape[1]):
        for own, alone in zip(together, kind.fit(values[:, [at]], observed[:, [at]]), strict=True):
            assert_allclose(own[at], alone[0], atol=1e-6)


def test_features_do_not_depend_on_other_columns(table):
    def features(numbers):
        typed = read_training_table(numbers)
        encoder = dataclasses.replace(CellEncoder.fit(typed), excuses=[], by_chance=0)
        return encoder.encode(typed).reshape(ROWS, 2, -1)

    together = features(table)
    for at in range(table.shape[1]):
        assert_allclose(together[..., at], features(table[:, [at]])[..., 0], atol=1e-6)

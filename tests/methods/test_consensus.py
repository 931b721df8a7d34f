import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import EmpiricalCovariance

from mvad_jax.methods.one_class import GaussianDensity
from mvad_jax.methods.refinement.consensus import Consensus, refine
from mvad_jax.methods.refinement.ensemble import deal, fit_members
from mvad_jax.networks import noise
from mvad_jax.testing import samples

KEY = jax.random.key(0)


@dataclasses.dataclass(frozen=True)
class Total:
    """Its parameters show which rows it was given."""

    def fit(self, key, rows, weights):
        return weights @ rows

    def score(self, params, row):
        return jnp.zeros(())


def test_parts_are_disjoint_complete_and_blind_to_a_period_in_the_rows():
    parts = np.asarray(jax.jit(deal, static_argnums=(1, 2))(KEY, 1003, 5))
    assert_array_equal(np.sort(parts[parts < 1003]), np.arange(1003))
    assert all(np.bincount(part % 5).min() > 20 for part in parts)


def test_each_member_sees_its_own_part_and_all_shared_rows():
    rows, weights = np.eye(9, dtype=np.float32), np.float32([1, 1, 0, 1, 1, 1, 1])
    fit = jax.jit(fit_members, static_argnums=(0, 1))
    totals, seen = jax.device_get(fit(Total(), 3, KEY, rows[:7], weights, rows[7:]))
    assert_array_equal(totals.sum(0), [*weights, 3, 3])
    assert_array_equal(seen, totals.sum(1))


def test_the_published_rule_agrees_with_a_loop_over_scikit_learn():
    x = np.random.default_rng(0).standard_t(4, size=(500, 3)).astype(np.float32)
    rule = Consensus.published()
    found = refine(GaussianDensity(0), KEY, x, rule=rule, rounds=2, anomaly_share=0.05).kept
    kept = np.ones(500, bool)
    for key, ours in zip(noise.split(KEY, 2), found, strict=True):
        parts = np.asarray(deal(noise.fold(key, 5), 500, 5))
        scores = np.array([EmpiricalCovariance().fit(x[p[kept[p]]]).mahalanobis(x) for p in parts])
        kept = (scores <= np.sort(scores)[:, [-51]]).all(0)
        assert_array_equal(ours, kept)


def test_a_far_cluster_is_counted_and_dropped_and_padding_is_ignored():
    x = np.random.default_rng(0).normal(size=(500, 3)).astype(np.float32)
    x[:60] += 12
    valid = np.arange(500) < 400
    outcome = refine(GaussianDensity(), KEY, x, valid=valid)
    assert not outcome.kept[-1, :60].any()
    assert not outcome.kept[:, 400:].any()
    assert outcome.kept[-1, 60:400].mean() > 0.7
    assert_allclose([outcome.anomaly_share[-1], outcome.flagged_share[-1]], [0.15, 0.3], atol=0.01)
    x[400:] = 1e4
    assert_array_equal(refine(GaussianDensity(), KEY, x, valid=valid).kept, outcome.kept)


@pytest.mark.parametrize(("share", "kept"), [(0.0, 500), (0.5, 125)])
def test_the_kept_rows_run_from_all_to_the_best_quarter(share, kept):
    x, truth = samples.plane(500, 10)
    x = (x[:, :3] + 4 * truth[:, None]).astype(np.float32)
    rule = Consensus.published()
    outcome = refine(GaussianDensity(0), KEY, x, rule=rule, rounds=2, anomaly_share=share)
    assert_allclose(outcome.kept.sum(1), kept, atol=1)
    assert not share or not outcome.kept[-1][truth == 1].any()


def test_with_more_features_than_rows_only_clear_outliers_go():
    x = np.random.default_rng(0).normal(size=(60, 200)).astype(np.float32)
    x[:3] *= 4
    assert np.flatnonzero(~refine(GaussianDensity(), KEY, x).kept[-1]).tolist() == [0, 1, 2]


def test_a_long_table_is_cut_from_a_summary_of_its_scores():
    x = np.random.default_rng(0).normal(size=(40_000, 2)).astype(np.float32)
    rule = Consensus.published(members=1)
    kept = refine(GaussianDensity(), KEY, x, rule=rule, rounds=1, anomaly_share=0.05).kept[0]
    assert kept.mean() == pytest.approx(0.9, abs=0.01)
    assert np.square(x[~kept]).sum(1).min() > 4

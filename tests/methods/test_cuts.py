import jax
import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from mvad_jax.methods.refinement.cuts import (
    match_above,
    match_below,
    otsu,
    sort_floats,
    summary_rows,
)
from mvad_jax.methods.refinement.pseudo_labels import Groups, partial_cuts, pseudo_label


def two_humps(seed, decimals=6):
    rng = np.random.default_rng(seed)
    return np.r_[rng.normal(size=80), rng.normal(4, 1.5, 20)].round(decimals).astype(np.float32)


def otsu_by_trial(scores):
    """The cut with the least variance within the two sides."""

    def within(cut):
        return sum(len(side) * side.var() for side in (scores[scores <= cut], scores[scores > cut]))

    return min(np.unique(scores)[:-1], key=within)


@pytest.mark.parametrize("decimals", [6, 0])
@pytest.mark.parametrize("seed", range(3))
def test_otsu_agrees_with_brute_force_on_the_masked_scores(seed, decimals):
    scores, mask = two_humps(seed, decimals), np.arange(100) % 7 > 0
    assert otsu(np.where(mask, scores, np.float32(1e6)), mask) == otsu_by_trial(scores[mask])


def test_otsu_leaves_nothing_above_equal_scores():
    assert otsu(np.full(100, 3, np.float32), np.ones(100, bool)) == 3


@pytest.mark.parametrize("decimals", [6, 0])
@pytest.mark.parametrize("seed", range(3))
def test_partial_matching_agrees_with_scipy(seed, decimals):
    scores, place = two_humps(seed, decimals), np.arange(100)
    normal, anomalous, unlabelled = place < 10, place >= 95, (place >= 15) & (place < 95)
    pool = scores[unlabelled]

    def above(cut):
        return wasserstein_distance(scores[anomalous], pool[pool >= cut])

    def below(cut):
        return wasserstein_distance(scores[normal], pool[pool <= cut])

    upper = float(match_above(scores, anomalous, unlabelled))
    lower = float(match_below(scores, normal, unlabelled))
    assert above(upper) == pytest.approx(min(map(above, pool)), abs=1e-5)
    assert below(lower) == pytest.approx(min(map(below, pool)), abs=1e-5)


def test_matching_finds_the_hump_among_more_scores_than_candidates():
    rng = np.random.default_rng(0)
    scores = np.r_[rng.normal(8, size=550), rng.normal(size=4500)].astype(np.float32)
    labelled = np.arange(len(scores)) < 50
    cut = match_above(scores, labelled, ~labelled)
    assert (scores[~labelled] >= cut).mean() == pytest.approx(0.1, abs=0.01)


def test_a_class_with_no_labels_is_cut_by_otsu():
    scores = two_humps(0)
    lower, upper = partial_cuts(Groups(np.sort(scores)[-5:], None, scores))
    assert lower == otsu_by_trial(scores)
    assert upper == np.sort(scores)[-5]


def test_pseudo_labels_need_every_member():
    scores = np.float32([[0, 0, 5, 9, 9, 8], [1, 5, 5, 5, 9, 8]])
    cuts = np.float32([[1, 8], [1, 8]])
    assert pseudo_label(scores, cuts).tolist() == [0, -1, -1, -1, 1, 1]
    assert pseudo_label(scores, cuts, most_anomalous=0.1).tolist() == [0, -1, -1, -1, 1, -1]
    crossed = np.float32([[8, 1], [8, 2]])
    assert pseudo_label(scores, crossed).tolist() == [0, -1, -1, -1, 1, -1]


def test_floats_sort_as_in_numpy():
    values = np.r_[two_humps(0), np.float32([np.inf, -np.inf, 0, -1e-30])]
    assert (jax.jit(sort_floats)(values) == np.sort(values)).all()


def test_a_summary_holds_all_of_a_short_list_and_spans_a_long_one():
    assert len(np.arange(100)[summary_rows(100)]) == 100
    chosen = summary_rows(10**6)
    assert len(np.unique(chosen)) == len(chosen) < 10**5
    assert chosen.mean() == pytest.approx(5e5, rel=0.02)

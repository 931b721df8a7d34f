"""What an accelerator does for all the members of a sweep at once."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from mvad_jax.compiling import bounded_jit
from mvad_jax.training import (
    DivergenceError,
    GroupedBatches,
    MemberBatches,
    Run,
    Schedule,
    ShuffledRows,
    called,
    calls,
    dealing,
    fetched,
    members,
    once,
    train,
    train_together,
)
from mvad_jax.training.sharing import sharing
from tests.training.test_engine import ROWS, STEP

NUMBERS = np.arange(10, dtype=np.int32)


def source(seed=0, data=NUMBERS, mask=None, size=4):
    return ShuffledRows(np.random.default_rng(seed), data, size, mask)


@pytest.fixture(params=["cpu", "accelerator", "accelerator without room"])
def anywhere(request, monkeypatch):
    request.getfixturevalue("on_cpus" if request.param == "cpu" else "as_on_an_accelerator")
    if request.param.endswith("room"):
        monkeypatch.setattr(dealing, "has_room", lambda size: False)


def test_every_pass_holds_each_masked_row_once_however_it_is_taken(anywhere):
    whole, piecemeal = (source(mask=NUMBERS % 2 == 1) for _ in range(2))
    batches = np.asarray(whole.take(10, 10))
    assert_array_equal(np.sort(batches.reshape(8, 5)), np.tile([1, 3, 5, 7, 9], (8, 1)))
    assert len(np.unique(batches.reshape(8, 5), axis=0)) > 5
    pieces = [np.asarray(piecemeal.take(steps, 10))[:steps] for steps in (1, 7, 2)]
    assert_array_equal(np.concatenate(pieces), batches)
    with pytest.raises(ValueError, match="leaves no row"):
        source(mask=NUMBERS < 0)


def test_a_member_gets_the_batches_that_it_would_get_alone(anywhere):
    def own(seed):
        shared_and_own = source(seed, (NUMBERS, NUMBERS * seed), mask=seed < NUMBERS)
        return GroupedBatches({"masked": shared_and_own, "whole": source(seed + 9)})

    together = fetched(MemberBatches([own(1), None, own(2)], width=4).take(3, 3))
    for place, seed in enumerate([1, 2, 2, 2]):
        ours = jax.tree.map(lambda leaf, place=place: leaf[:, place], together)
        jax.tree.map(assert_array_equal, ours, fetched(own(seed).take(3, 3)))


def test_a_devices_shuffles_are_as_good_as_random(as_on_an_accelerator):
    orders = np.asarray(source(data=np.arange(37, dtype=np.int32), size=37).take(3000, 3000))
    assert_array_equal(np.sort(orders), np.tile(np.arange(37), (3000, 1)))
    for rows in (orders[:, 0], orders[:, 36]):
        assert stats.chisquare(np.bincount(rows)).pvalue > 0.001
    # Rows that are neighbours in a sorted file must not stay together.
    gaps = np.diff(orders).ravel() % 37
    assert stats.chisquare(np.bincount(gaps)[1:]).pvalue > 0.001


def _moved(factor, centre, rows, offset):
    return factor * rows + centre + offset, centre


moved = bounded_jit(_moved, static_argnums=0)


def steered_run(seed, rate, last_epoch):
    """Each pause moves the rows by the weights, which need never leave the device."""
    rng = np.random.default_rng(seed)

    def between(pause):
        rows, _ = yield from called(moved, 2, pause.state.params, ROWS, float(seed))
        return pause._replace(batches=ShuffledRows(rng, rows, 2), stop=pause.epoch == last_epoch)

    state = STEP.start(rng, np.float32(0), learning_rate=rate)
    return Run(STEP, state, ShuffledRows(rng, ROWS, 2), Schedule(3, 3), between)


def test_a_pause_is_one_call_and_no_member_visits_the_host(as_on_an_accelerator, monkeypatch):
    settings = [(0, 0.25, None), (1, 0.1, None), (2, 0.4, None)]
    expected = [train(**steered_run(*own)._asdict()) for own in settings]
    seen, over_members = [], calls._over_members
    monkeypatch.setattr(calls, "_over_members", lambda *a: seen.append(a) or over_members(*a))
    monkeypatch.delattr(members.Part, "__array__")
    outcomes = train_together([steered_run(*own) for own in settings])
    assert len(seen) == 3
    for (state, history), (alone, alone_history) in zip(outcomes, expected, strict=True):
        assert_allclose(state.params, alone.params, rtol=1e-6)
        assert_allclose(history["loss"], alone_history["loss"], rtol=1e-6)


def test_members_that_stop_or_diverge_leave_the_others_be(as_on_an_accelerator):
    settings = [(0, 0.25, 1), (1, 1e30, None), (2, 0.4, None)]
    stopped, diverged, whole = train_together([steered_run(*own) for own in settings])
    assert isinstance(diverged, DivergenceError)
    for (state, history), own in ((stopped, settings[0]), (whole, settings[2])):
        alone, alone_history = train(**steered_run(*own)._asdict())
        assert_allclose(state.params, alone.params, rtol=1e-6)
        assert_allclose(history["loss"], alone_history["loss"], rtol=1e-6)


def test_work_on_the_very_same_arrays_is_shared_within_a_sweep_only():
    with sharing():
        first = once(np.multiply, ROWS, 2)
        assert once(np.multiply, ROWS, 2) is first
        assert once(np.multiply, ROWS, 3)[0] == 3
        assert once(np.multiply, ROWS + 1, 2)[0] == 4
    assert once(np.multiply, ROWS, 2) is not first

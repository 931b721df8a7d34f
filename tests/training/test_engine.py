import functools
import io
import itertools
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mvad_jax import losses
from mvad_jax.networks import noise
from mvad_jax.training import (
    DivergenceError,
    Schedule,
    ShuffledRows,
    StreamedBatches,
    aggregated,
    in_turn,
    make_train_step,
    over_members,
    progress,
    stack_members,
    train,
)

ROWS = np.array([1.0, 2.0, 3.0, 6.0], np.float32)


def squared_distance(centre, key, row, hyper):
    return (row - centre) ** 2


STEP = make_train_step(aggregated(squared_distance, losses.erm), optax.sgd)


def start(rate=0.25):
    return STEP.init(np.random.default_rng(0), np.float32(0), learning_rate=rate)


def batches(rows=ROWS):
    return ShuffledRows(np.random.default_rng(0), rows, 4)


def test_gradient_descent_on_paper():
    # Each step halves the distance to the mean, 3; the loss is that squared plus the variance.
    state, history = train(STEP, start(), batches(), Schedule(2, 2))
    assert state.params == 3 - 3 / 16
    assert_allclose(history["loss"], [3.5 + (9 + 9 / 4) / 2, 3.5 + (9 / 16 + 9 / 64) / 2])
    assert list(history) == ["loss"]


def test_a_step_runs_under_scan_with_a_ready_optimiser_and_reports_row_weights():
    step = make_train_step(aggregated(squared_distance, losses.derm), optax.sgd(0.0))
    state = step.init(jax.random.key(0), 0.0, t=0.5)
    _, diagnostics = jax.lax.scan(step, state, ROWS[None])
    assert diagnostics["loss"][0] == pytest.approx(6**0.5)
    assert_allclose(diagnostics["weights"][0], 0.5 * 6**0.5 / (4 * ROWS**2), rtol=1e-5)


def test_a_tilt_already_bound_is_kept():
    loss = aggregated(squared_distance, functools.partial(losses.derm, t=1.0))
    assert loss(0.0, jax.random.key(0), ROWS, {"t": 0.5})[0] == pytest.approx(6)


def test_collaborators_share_each_rows_weight():
    loss = aggregated(squared_distance, losses.log_derm, collaborative=True)
    _, diagnostics = loss(jnp.array([0.0, 2.0]), jax.random.key(0), ROWS, {})
    assert_allclose(diagnostics["losses"], [1, 2, 5, 26])
    assert_allclose(diagnostics["weights"], 1 / (4 * np.array([1, 2, 5, 26])), rtol=1e-6)


def test_each_step_and_row_has_its_own_noise():
    step = make_train_step(
        aggregated(lambda p, key, *_: noise.uniform(key, ()), losses.erm), optax.sgd(0)
    )
    _, diagnostics = jax.lax.scan(step, step.init(jax.random.key(0), 0.0), np.zeros((5, 4)))
    assert len(np.unique(diagnostics["losses"])) == 20


def test_other_rates_row_counts_and_lengths_compile_nothing(compilations, on_cpus):
    train(STEP, start(), batches(), Schedule(1, 1))
    compilations.clear()
    train(STEP, start(0.1), batches(np.ones(999, np.float32)), Schedule(7, 100))
    assert not compilations


def test_each_member_of_a_sweep_equals_its_solo_run():
    rates, schedule = (0.05, 0.25), Schedule(3, 2)
    members = stack_members([start(rate) for rate in rates])
    swept, history = train(over_members(STEP), members, batches(), schedule)
    for member, rate in enumerate(rates):
        solo, solo_history = train(STEP, start(rate), batches(), schedule)
        assert_allclose(swept.params[member], solo.params, rtol=1e-6)
        assert_allclose(history["loss"][:, member], solo_history["loss"], rtol=1e-6)


def test_two_optimisers_each_train_their_own_part():
    def follow(params, key, batch, hyper):
        return (params["leader"] - batch.mean()) ** 2 + params["follower"], {}

    def chase(params, key, batch, hyper):
        return (params["follower"] - params["leader"]) ** 2, {}

    step = in_turn(
        make_train_step(follow, optax.sgd(0.5), part="leader"),
        chaser=make_train_step(chase, optax.sgd(0.25), part="follower"),
    )
    state = step.init(
        np.random.default_rng(0), {"leader": np.float32(0), "follower": np.float32(0)}
    )
    state, history = train(step, state, batches(), Schedule(1, 1))
    assert state.params == {"leader": 3.0, "follower": 1.5}
    assert history["chaser_loss"] == [9]


def test_work_between_epochs_can_change_the_data_and_stop():
    seen = []

    def between(pause):
        seen.append((pause.epoch, float(pause.state.params)))
        return pause._replace(batches=batches(ROWS + 10), stop=pause.epoch == 3)

    _, history = train(
        STEP, start(0.5), batches(), Schedule(9, 1), between=between, pauses={1, 3, 5}
    )
    assert seen == [(1, 3.0), (3, 13.0)]
    assert len(history["loss"]) == 3


def test_batches_are_full_and_cover_every_row_however_they_are_taken():
    def source():
        return ShuffledRows(np.random.default_rng(0), {"row": np.arange(10)}, 4)

    whole, piecemeal = source().take(10, 10)["row"], source()
    assert_array_equal(np.sort(whole.reshape(4, 10)), np.tile(np.arange(10), (4, 1)))
    assert_array_equal(np.concatenate([piecemeal.take(n, 9)["row"][:n] for n in (1, 7, 2)]), whole)


def test_streamed_batches():
    state, _ = train(STEP, start(), StreamedBatches(itertools.repeat(ROWS)), Schedule(2, 2))
    assert state.params == 3 - 3 / 16
    with pytest.raises(ValueError, match="ended early"):
        train(STEP, start(), StreamedBatches([ROWS]), Schedule(2, 2))


@pytest.mark.parametrize(("epochs", "symptom"), [(8, "far above"), (200, "no longer finite")])
def test_divergence_names_the_remedy(epochs, symptom):
    with pytest.raises(DivergenceError, match=f"{symptom}.*Lower learning_rate"):
        train(STEP, start(2.0), batches(), Schedule(epochs, 1))


@pytest.mark.parametrize(
    ("place", "wanted", "shown"),
    [
        ("terminal", True, True),
        ("notebook", True, True),
        ("pipe", True, False),
        ("terminal", False, False),
    ],
)
def test_the_progress_bar_shows_only_where_a_person_looks(monkeypatch, place, wanted, shown):
    stream = io.StringIO()
    stream.isatty = lambda: place == "terminal"
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    train(STEP, start(), batches(), Schedule(2, 2), progress=wanted)
    assert ("Training" in stream.getvalue()) == shown

"""The user's optimiser and callback, and the diagnostics of single steps."""

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

from mvad_jax import losses, training
from mvad_jax.training import Run, Schedule, ShuffledRows, checkpoints, train
from mvad_jax.training.annealing import annealed

LOSS = training.aggregated(lambda centre, key, x, hyper: (centre - x) ** 2, losses.erm)
STEP = training.make_train_step(LOSS, optax.sgd)
ROWS, SCHEDULE = np.float32([1, 3]), Schedule(epochs=5, steps_per_epoch=2)
# From 0, each step at a rate of a quarter halves the distance to the mean.
LOSSES = 1 + 4 * 0.25 ** np.arange(10)


def run(step=STEP, **hyper):
    rng = np.random.default_rng(0)
    state = step.init(rng, np.float32(0), learning_rate=0.25, **hyper)
    return step, state, ShuffledRows(rng, ROWS, 2), SCHEDULE


@pytest.mark.parametrize(
    ("optimizer", "end"),
    [
        (optax.lbfgs(memory_size=3), 2),
        # Nothing counts as progress, so the rate is 0.25 for one step, and then 0.
        (optax.chain(optax.sgd(0.25), optax.contrib.reduce_on_plateau(1e-9, 1, atol=9.0)), 1),
        (optax.piecewise_constant_schedule(0.5, {1: 0.0}), 0.5),  # Adam's first step is its rate.
    ],
    ids=["line search", "plateau", "schedule"],
)
def test_optimizers_that_need_the_loss_and_schedules(optimizer, end):
    state, _ = train(*run(training.with_optimizer(STEP, optimizer)))
    assert state.params == pytest.approx(end, abs=1e-4)


def test_another_optimizer_leaves_the_rest_of_a_step_alone():
    step = annealed(training.in_turn(training.make_train_step(LOSS, optax.adam), other=STEP))
    step, state, _, _ = run(training.with_optimizer(step, optax.sgd(0.0)), steps=1, steps_done=0)
    state, _ = jax.jit(step)(state, ROWS)
    assert state.params == pytest.approx(0.5)  # The other step, at half its rate.


def test_a_callback_hears_of_each_epoch_and_only_true_stops_it():
    heard, paused = {}, []

    def callback(epoch, metrics):
        heard[epoch] = metrics["loss"]
        return np.bool_(True) if epoch == 3 else 17

    def between(pause):
        paused.append(pause.epoch)
        return pause

    state, history = train(*run(), callback=callback, between=between, pauses={1, 5})
    assert_allclose([heard[1], heard[2], heard[3]], LOSSES[:6].reshape(3, 2).mean(1))
    assert_allclose(history["loss"], list(heard.values()))
    assert (state.params, paused) == (2 - 2 * 0.5**6, [1, 3])


@pytest.mark.parametrize("members", [None, 2])
def test_runs_trained_together_report_in_turn_and_stop_alone(members, on_cpus):
    heard = []

    def stopping(name, last):
        return lambda epoch, metrics: heard.append((name, float(metrics["loss"]))) or epoch == last

    runs = [Run(*run(), callback=stopping(name, last)) for name, last in (("a", 2), ("b", 1))]
    mesh = members and training.make_mesh(rows=1, members=members)
    outcomes = training.train_together(runs, mesh=mesh)
    assert heard == [("a", 3.5), ("a", 1.15625), ("b", 3.5)]
    assert [state.params for state, _ in outcomes] == [1.875, 1.5]


def test_a_resumed_run_tells_its_callback_of_the_epochs_so_far(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    heard = []
    with pytest.raises(ZeroDivisionError), training.checkpointing(tmp_path):
        train(*run(), callback=lambda epoch, metrics: 1 / (2 - epoch))
    assert list(tmp_path.glob("stretch_0/4"))
    with training.checkpointing(tmp_path):
        train(*run(), callback=lambda epoch, m: heard.append(m["loss"]) or epoch == 3)
    assert_allclose(heard, LOSSES[:6].reshape(3, 2).mean(1))


def test_diagnostics_of_every_step():
    assert_allclose(train(*run(), by_step=True)[1]["loss"], LOSSES, rtol=1e-6)
    _, steps = train(*run(), by_step=["losses"])
    assert_allclose(np.sort(steps["losses"][:2]), [[1, 9], [0, 4]])
    with pytest.raises(ValueError, match="no 'weight', only loss, losses, weights"):
        train(*run(), by_step=["weight"])

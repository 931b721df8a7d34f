import numpy as np
import optax

from mvad_jax.training import Schedule, ShuffledRows, make_train_step, train
from mvad_jax.training.annealing import annealed


def test_the_rate_warms_up_and_falls_along_a_cosine():
    def slope_of_one(position, key, batch, hyper):
        return position, {"progress": hyper["progress"]}

    rng, step = np.random.default_rng(0), annealed(make_train_step(slope_of_one, optax.sgd))
    state = step.init(rng, np.float32(0), learning_rate=0.5, steps=100, steps_done=0)
    state, history = train(step, state, ShuffledRows(rng, np.zeros(1), 1), Schedule(100, 1))
    rates = -np.diff(history["loss"])
    np.testing.assert_allclose(rates[:3], [0.05, 0.15, 0.25], atol=1e-5)
    np.testing.assert_allclose(
        [rates.max(), rates[49:51].mean(), rates[-1]], [0.5, 0.25, 0], atol=5e-3
    )
    np.testing.assert_allclose(history["progress"][[0, -1]], [0.005, 0.995], atol=1e-6)
    assert state.hyper["learning_rate"] == 0.5

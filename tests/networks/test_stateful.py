import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

from mvad_jax.networks import Network, initialize
from mvad_jax.training import make_train_step

ROWS = np.random.default_rng(0).normal(3, 2, (64, 4)).astype(np.float32)


class Everything(nn.Module):
    unhashable: dict

    @nn.compact
    def __call__(self, x, train=False):
        order = self.variable("constants", "order", lambda: jnp.arange(4)[::-1])
        gain = self.param("gain", nn.initializers.constant(0.5), (1, 4))
        shift = nn.Embed(1, 4)(jnp.zeros(1, int))
        x = nn.BatchNorm(use_running_average=not train, momentum=0.75)(x)
        self.sow("log", "normalised", x)
        return nn.Dropout(0.5, deterministic=not train)(x[:, order.value] * gain + shift)


def test_a_module_keeps_its_own_initialisers():
    variables = initialize(np.random.default_rng(0), Everything({}), ROWS[:1], members=2)
    assert (variables["params"]["gain"] == 0.5).all()
    assert (variables["batch_stats"]["BatchNorm_0"]["var"] == 1).all()
    first, second = variables["params"]["Embed_0"]["embedding"]
    assert (first != second).all()


def test_a_step_drops_out_and_moves_the_statistics_as_flax_would():
    network = Network(Everything({}))

    def loss(members, key, batch, hyper):
        halves = batch.reshape(2, -1, 4)  # Two calls, whose statistics are averaged.
        outputs = jax.vmap(jax.vmap(network.apply, (None, 0)), (0, None))(members, halves)
        return jnp.square(outputs).mean(), {"dropped": outputs == 0}

    step = make_train_step(loss, optax.adamw(0.1, weight_decay=1.0))
    rng = np.random.default_rng(0)
    state = step.init(rng, initialize(rng, network, ROWS[:1], members=2))
    state, found = jax.jit(lambda state: jax.lax.scan(step, state, np.stack([ROWS, ROWS])))(state)

    statistics, moved = state.params.state["batch_stats"]["BatchNorm_0"], 1 - 0.75**2
    variance = ROWS.reshape(2, -1, 4).var(1).mean(0)
    assert_allclose(statistics["mean"], [moved * ROWS.mean(0)] * 2, rtol=1e-5)
    assert_allclose(statistics["var"], [1 - moved + moved * variance] * 2, rtol=1e-5)
    dropped = np.asarray(found["dropped"])
    assert dropped.mean() == pytest.approx(0.5, abs=0.07)
    assert (dropped[0] != dropped[1]).any()
    assert (dropped[:, 0] != dropped[:, 1]).any()
    assert np.all(jax.jit(jax.vmap(network.apply, (0, None)))(state.params, ROWS))


@pytest.mark.parametrize(
    "layer", [nn.Dropout(0.5, deterministic=False), nn.BatchNorm(use_running_average=False)]
)
def test_a_network_that_cannot_stop_training_is_refused(layer):
    with pytest.raises(ValueError, match="an argument `train`"):
        initialize(np.random.default_rng(0), Network(nn.Sequential([layer])), ROWS)

"""A small problem whose every aggregate needs the whole batch, for the tests of sharding."""

import jax.numpy as jnp
import numpy as np
import optax

from mvad_jax import losses
from mvad_jax.training import Schedule, StreamedBatches, make_train_step, stack_members

SCHEDULE = Schedule(epochs=3, steps_per_epoch=4)
# Later rows of a batch are larger, so that a mean of per-device aggregates would be far off.
BATCHES = np.random.default_rng(0).normal(size=(12, 8, 3)) * np.geomspace(0.3, 3, 8)[:, None]
BATCHES = BATCHES.astype(np.float32)


def loss(weights, key, batch, hyper):
    codes = batch @ weights
    errors = jnp.square(codes @ weights.T - batch).sum(1)
    parts = {
        "derm": losses.derm(errors, hyper["t"]),
        "term": losses.term(errors, -hyper["t"]),
        "correlation": losses.total_correlation(codes, codes, jnp.zeros_like(codes), 100),
    }
    return sum(parts.values()), parts


STEP = make_train_step(loss, optax.adam)


def start(t=0.5):
    rng = np.random.default_rng(0)
    return STEP.init(rng, rng.standard_normal((3, 2), np.float32), learning_rate=0.05, t=t)


def two_members():
    return stack_members([start(0.5), start(1.0)])


def batches(rows=slice(None)):
    return StreamedBatches(BATCHES[:, rows])

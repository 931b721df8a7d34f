import jax
import numpy as np
import pytest

from mvad_jax.networks import Autoencoder, initialize


def test_matches_flax_in_shape_and_spread_and_compiles_nothing(compilations):
    network, row = Autoencoder((200, 50)), np.zeros(100, np.float32)
    ours = initialize(np.random.default_rng(0), network, row, members=3)
    assert not compilations
    theirs = jax.jit(network.init)(jax.random.key(0), row)
    for stacked, single in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        assert stacked.shape == (3, *single.shape)
        assert stacked.std() == pytest.approx(np.std(np.asarray(single)), rel=0.05)

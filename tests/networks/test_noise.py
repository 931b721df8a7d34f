import jax
import numpy as np
import pytest
import scipy.stats

from mvad_jax.networks import noise


@pytest.mark.parametrize(("draw", "law"), [(noise.uniform, "uniform"), (noise.normal, "norm")])
def test_noise_follows_its_law(draw, law):
    assert scipy.stats.kstest(draw(jax.random.key(0), (50_000,)), law).pvalue > 0.01


def test_rows_steps_and_neighbouring_seeds_are_uncorrelated():
    @jax.jit
    def rows(seed, step):
        keys = noise.split(noise.fold(jax.random.key(seed), step), 8)
        return jax.vmap(lambda key: noise.uniform(key, (10_000,)))(keys)

    draws = np.concatenate([rows(seed, step) for seed in range(3) for step in range(3)])
    assert np.abs(np.corrcoef(draws) - np.eye(len(draws))).max() < 0.05

import gc
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.interpreters.partial_eval import trace_to_jaxpr
from jax.extend.backend import get_backend

from mvad_jax import compiling
from mvad_jax.compiling import bounded_jit


@pytest.fixture(autouse=True)
def room_for_three(monkeypatch):
    monkeypatch.setattr(compiling, "_PROGRAMS", compiling._Programs(3))
    monkeypatch.setattr(compiling, "_DROPS_BETWEEN_SWEEPS", 4)


@pytest.fixture
def power():
    def power(exponent, x, scale=1.0):
        return scale * jnp.add(x, 1) ** exponent

    return bounded_jit(power, static_argnums=0)


def held():
    gc.collect()
    return len(get_backend().live_executables()), trace_to_jaxpr.cache_info().currsize


def test_programs_and_traces_do_not_pile_up(power):
    counts = []
    for size in range(1, 24):
        assert power(2, np.ones(size)).tolist() == [4] * size
        counts += [held()] if size in (11, 23) else []
    assert counts[1][0] <= counts[0][0]
    assert counts[1][1] <= counts[0][1]


def test_neither_a_program_in_use_nor_the_users_own_is_compiled_again(power, compilations):
    traced = []
    own = jax.jit(lambda x: traced.append(1) or jnp.add(x, 1))
    for size in range(1, 13):
        compilations.clear()
        power(2, np.ones(size))
        power(3, np.ones(1), scale=float(size))
        own(np.ones(1))
        own.lower(np.ones(1))
        jnp.add(np.ones(1), 1)
        assert len(compilations) == 1 or size == 1
    assert len(traced) == 1


def test_the_room_grows_for_programs_that_are_used_in_turn(power, compilations):
    for _ in range(3):
        compilations.clear()
        for size in range(1, 6):
            power(2, np.ones(size))
    assert not compilations


def test_threads_may_drop_each_others_programs(power):
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda size: np.asarray(power(2, np.ones(size))).sum(), [*range(12)] * 2)
    assert list(sums) == [*range(0, 48, 4)] * 2

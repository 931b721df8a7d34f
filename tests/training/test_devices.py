import jax
import numpy as np
import pytest
from jax.sharding import Mesh
from numpy.testing import assert_allclose

from mvad_jax.training import (
    Schedule,
    ShuffledRows,
    StreamedBatches,
    chunks,
    in_bfloat16,
    make_mesh,
    over_members,
    train,
)
from tests.training.regression import BATCHES, SCHEDULE, STEP, batches, start, two_members


def assert_same_run(ours, expected):
    for got, wanted in zip(jax.tree.leaves(ours), jax.tree.leaves(expected), strict=True):
        assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)


@pytest.fixture
def calls(monkeypatch):
    """The state and batches that each chunk is given."""
    seen, all_steps = [], chunks.all_steps

    def watched(step, mesh, state, stacked):
        seen.append((state, stacked))
        return all_steps(step, mesh, state, stacked)

    monkeypatch.setattr(chunks, "all_steps", watched)
    return seen


@pytest.mark.parametrize(("rows", "members"), [(4, 1), (1, 2), (2, 2)])
def test_sharded_equals_unsharded(rows, members, calls, on_cpus):
    step, mesh = over_members(STEP), make_mesh(rows, members)
    sharded = train(step, two_members(), batches(), SCHEDULE, mesh=mesh)
    assert_same_run(sharded, train(step, two_members(), batches(), SCHEDULE))
    state, stacked = calls[0]
    assert state.params.sharding.shard_shape((2, 3, 2)) == (2 // members, 3, 2)
    assert stacked.sharding.shard_shape((12, 8, 3)) == (12, 8 // rows, 3)


def test_the_aggregate_is_over_the_global_batch(on_cpus):
    state, mesh = start(), jax.make_mesh((4,), ("rows",), devices=jax.devices())
    weights = np.asarray(state.params, float)
    errors = np.square(BATCHES[0] @ weights @ weights.T - BATCHES[0]).sum(1)
    _, history = train(STEP, state, batches(), Schedule(1, 1), mesh=mesh)
    assert history["derm"][0] == pytest.approx(np.exp(0.5 * np.log(errors).mean()), rel=1e-5)
    assert history["term"][0] == pytest.approx(-2 * np.log(np.exp(-errors / 2).mean()), rel=1e-5)


def test_an_accelerator_donates_the_state_and_is_read_once_an_epoch(
    as_on_an_accelerator, calls, monkeypatch
):
    monkeypatch.setattr(chunks, "_MOST_STEPS", 2)
    state, reads = start(), []
    queued = train(
        STEP, state, batches(), SCHEDULE, progress=lambda done, _: reads.append((done, len(calls)))
    )
    # Each epoch is read whole, and only once the next one's first chunk is under way.
    assert reads == [(4, 3), (4, 5), (4, 6)]
    assert all(given.params.is_deleted() for given, _ in calls)
    assert not state.params.is_deleted()
    monkeypatch.undo()
    assert_same_run(queued, train(STEP, state, batches(), SCHEDULE))


def test_a_mesh_gets_the_batches_that_one_accelerator_would(as_on_an_accelerator):
    def shuffled():
        return ShuffledRows(np.random.default_rng(0), BATCHES.reshape(-1, 3), 8)

    mesh = make_mesh(devices=jax.devices("cpu"))
    sharded = train(STEP, start(), shuffled(), SCHEDULE, mesh=mesh)
    assert_same_run(sharded, train(STEP, start(), shuffled(), SCHEDULE))


def test_bfloat16_is_for_the_products_alone():
    lowered = jax.jit(in_bfloat16(STEP)).trace(start(), BATCHES[0])
    text = lowered.lower(lowering_platforms=("cuda",)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert len(products) > 2
    assert all("lhs_precision_type = bf16" in line for line in products)
    assert all(line.endswith("xf32>") for line in products)
    assert "bfloat16" not in str(lowered.out_info)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: make_mesh(rows=4, members=2), "needs 8 devices; there are 4"),
        (lambda: run(start(), Mesh(jax.devices(), ("data",))), "named 'rows' or 'members'"),
        (lambda: run(start(), make_mesh(rows=3)), "8 rows cannot be split evenly over 3"),
        (lambda: run(two_members(), make_mesh(members=4)), "2 members cannot be split evenly"),
    ],
)
def test_a_mesh_that_does_not_fit_is_explained(attempt, message, on_cpus):
    with pytest.raises(ValueError, match=message):
        attempt()


def run(state, mesh):
    return train(STEP, state, StreamedBatches(BATCHES), SCHEDULE, mesh=mesh)

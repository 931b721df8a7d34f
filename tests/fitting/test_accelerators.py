"""What can be checked of GPUs and TPUs without one."""

import collections
import re

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from mvad_jax import compiling
from mvad_jax.fitting import running
from mvad_jax.testing import samples
from mvad_jax.training import chunks, make_mesh
from tests.detectors.cases import CASES, Case

X, TRUTH = samples.plane(400, 12)
IMAGES = samples.stripes(400, 12)[0]
CONDITION = np.arange(400) % 3

# The convolutions have a size of their own, so that no trace made for the CPU serves them.
OTHER_STEPS = [
    (Case(mv.SRR, {"representation": "goad"}), X),
    (Case(mv.SRR, {"representation": "rotation"}), IMAGES[:, :6, :6]),
    (Case(mv.SRR, {"representation": "cutpaste"}), IMAGES[:, :6, :6]),
    (Case(mv.RDA, {"tied": True}), IMAGES),
    (Case(mv.DCVAE, {"network": "convolutional", "likelihood": "bernoulli"}), IMAGES[:, :6, :6]),
    (Case(mv.DERM, {"aggregation": "term"}), X),
]
NO_STEPS_ON_A_TABLE = "GDE", "GMM", "Neighbors", "OCSVM", "PatchDetector", "SRR"
STEPS = [(c, X) for c in CASES if c.name not in NO_STEPS_ON_A_TABLE and not c.variant] + OTHER_STEPS


class ReachedTrainingError(Exception):
    """Carries the run that a fit was about to train."""


@pytest.mark.parametrize(
    ("case", "data"),
    [
        pytest.param(case, data, id=repr(case.build()), marks=pytest.mark.xdist_group(case.name))
        for case, data in STEPS
    ],
)
def test_training_lowers_for_cuda_and_tpu(case, data, as_on_an_accelerator, monkeypatch):
    def stop(runs, **options):
        raise ReachedTrainingError(*runs)

    monkeypatch.setattr(running, "train_together", stop)
    with pytest.raises(ReachedTrainingError) as reached:
        case.fit(data, compute_dtype="bfloat16")
    (run,) = reached.value.args
    steps = jax.jit(chunks.all_steps.__wrapped__, static_argnums=(0, 1), donate_argnums=2)
    export = jax.export.export(steps, platforms=["cuda", "tpu"])
    state, batches = jax.eval_shape(run.step.adopt, run.state), run.batches.dealer.deal(2, 2)
    text = export(run.step, None, state, batches).mlir_module()
    assert "lhs_precision_type = bf16" in text
    assert "jax.buffer_donor" in text or "tf.aliasing_output" in text
    assert "callback" not in text


@pytest.fixture
def products(monkeypatch):
    """The lowered products and convolutions of each program that is run, by its name."""
    found, get = collections.defaultdict(list), compiling._PROGRAMS.get

    def lowering(key, new_program):
        program = get(key, new_program)

        def run(*leaves):
            if not any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
                text = program.lower(*leaves).as_text()
                found[program.__name__] += re.findall(
                    r"stablehlo.(?:dot_general|convolution).*", text
                )
            return program(*leaves)

        return run

    monkeypatch.setattr(compiling._PROGRAMS, "get", lowering)
    with jax.default_matmul_precision(None):
        yield found


@pytest.mark.parametrize(
    ("detector", "known", "programs"),
    [
        pytest.param(*row, id=name, marks=pytest.mark.xdist_group(name))
        for row in [
            (mv.DERM(epochs=5), {}, {"compiled"}),
            (mv.SPADE(epochs=2), {"labels": np.r_[[0] * 41, [-1] * 359]}, {"compiled", "judge"}),
            (mv.SRR(epochs=2, representation="goad"), {}, {"compiled", "represent", "refine"}),
            (mv.RDA(rounds=2), {}, {"compiled", "shrink"}),
        ]
        for name in [type(row[0]).__name__]
    ],
)
def test_only_gradient_steps_round_their_products(detector, known, programs, products):
    detector = clone(detector).fit(X, **known)
    detector.explain(X[:4])
    if isinstance(detector, mv.DERM):
        detector.reconstruct(X)
    steps = products.pop("_loop", None) or products.pop("all_steps")
    assert not all("HIGHEST" in line for line in steps)
    assert programs <= {name for name, lines in products.items() if lines}
    assert [line for lines in products.values() for line in lines if "HIGHEST" not in line] == []


@pytest.mark.xdist_group("DERM")
def test_bfloat16_learns_and_keeps_float32_weights():
    detector = mv.DERM(compute_dtype="bfloat16").fit(X)
    assert roc_auc_score(TRUTH, detector.decision_scores_) > 0.9
    assert {leaf.dtype for leaf in jax.tree.leaves(detector.params_)} == {np.dtype("float32")}


@pytest.mark.parametrize(
    ("detector", "known", "members"),
    [
        pytest.param(*row, id=name, marks=pytest.mark.xdist_group(name))
        for row in [
            (mv.DERM(epochs=5), {}, 2),
            (mv.DCVAE(epochs=3), {"condition": CONDITION}, 1),
            (mv.SPADE(epochs=2), {"labels": np.r_[[0] * 41, [-1] * 359]}, 1),
            (mv.RDA(rounds=2), {}, 1),
        ]
        for name in [type(row[0]).__name__]
    ],
)
def test_a_sharded_fit_equals_a_plain_one(detector, known, members, tmp_path, on_cpus):
    plain = clone(detector).fit(X, **known)
    sharded = clone(detector).set_params(devices=make_mesh(2, members)).fit(X, **known)
    assert_allclose(sharded.history_["loss"], plain.history_["loss"], rtol=1e-4)
    assert_allclose(sharded.decision_scores_, plain.decision_scores_, rtol=2e-3, atol=1e-3)
    sharded.save(tmp_path / "model.mvad")
    assert mv.load(tmp_path / "model.mvad").devices is None


@pytest.mark.xdist_group("GDE")
@pytest.mark.parametrize("devices", ["all", 2, "listed", "mesh"])
def test_scoring_is_shared_among_the_devices(devices, monkeypatch, on_cpus):
    devices = {"listed": jax.devices()[2:], "mesh": make_mesh(rows=2)}.get(devices, devices)
    rows, detector = samples.plane(5000)[0], mv.GDE().fit(X)
    expected = detector.decision_function(rows)
    shared, used, put = clone(detector.set_params(devices=devices)).fit(X), set(), jax.device_put
    monkeypatch.setattr(jax, "device_put", lambda x, to=None: used.add(to) or put(x, to))
    assert_allclose(shared.decision_function(rows), expected, rtol=1e-6)
    assert len(used - {None}) >= 2


def test_devices_that_cannot_serve_are_explained(on_cpus):
    with pytest.raises(ValueError, match="devices is 9, but JAX finds only 4"):
        mv.DERM(devices=9).fit(X)
    with pytest.raises(ValueError, match="devices must be 'all' or"):
        mv.DERM(devices="gpu").fit(X)
    with pytest.raises(ValueError, match="no members to split"):
        mv.VAE(devices=make_mesh(members=2)).fit(X)


@pytest.mark.xdist_group("DCVAE")
def test_an_exported_scorer_takes_a_condition_and_needs_only_jax(new_process, tmp_path):
    detector = mv.DCVAE(epochs=3).fit(X, condition=CONDITION)
    (tmp_path / "scorer").write_bytes(detector.export(condition=0).serialize())
    np.save(tmp_path / "rows.npy", detector.encode(X[:3]))
    source = """
import sys, jax, numpy
scorer = jax.export.deserialize(bytearray(open(sys.argv[1] + "/scorer", "rb").read()))
rows = numpy.load(sys.argv[1] + "/rows.npy")
print(*scorer.call(rows, condition=numpy.int32([2, 2, 0])).tolist())
"""
    scores = np.array(new_process(source, tmp_path).split(), float)
    assert_allclose(scores, detector.decision_function(X[:3], condition=[2, 2, 0]), rtol=1e-4)

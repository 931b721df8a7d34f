"""A user's network, pretext task, optimiser and callback on the detectors."""

import dataclasses

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mvad_jax as mv
from mvad_jax.fitting.identity import described
from mvad_jax.networks import Network
from mvad_jax.testing import samples

X, IMAGES = samples.plane(100)[0], samples.stripes(100)[0]
VIEWS, LABELS = [X[:, :4], X[:, 4:]], np.repeat([0, -1], 50)


class Coder(nn.Module):
    """An autoencoder for DERM and RDA, whose halves the other methods use."""

    shape: list  # A list, so that the module has no hash.
    gain: float = 1.0

    def setup(self):
        # A bias before BatchNorm has only rounding for a gradient, which Adam would follow.
        self.into = nn.Dense(3, use_bias=False)
        self.norm, self.drop = nn.BatchNorm(), nn.Dropout(0.1)
        self.back = nn.DenseGeneral(tuple(self.shape))

    def encode(self, x, train):
        code = self.norm(self.into(x.reshape(x.shape[0], -1)), not train)
        return self.drop(code * self.gain, not train)

    def decode(self, code):
        return self.back(code)

    def __call__(self, x, train):
        code = self.encode(x, train)
        return code, self.decode(code)


@dataclasses.dataclass
class Restoring:
    network = Network(Coder([8]))

    def init(self, key, example):
        return self.network.init(key, example[None])

    def loss(self, params, key, batch, hyper):
        return ((self.network.apply(params, batch)[1] - batch) ** 2).mean(), {}

    def features(self, params, example):
        return self.network.apply(params, example[None])[0]


@pytest.mark.parametrize(
    ("name", "own", "data", "code_size"),
    [
        ("DERM", {"network": Coder([8, 8, 1])}, (IMAGES,), 2 * 3),
        ("RDA", {"network": Coder([8])}, (X,), 3),
        ("CGAE", {"network": Coder([5])}, (VIEWS,), 2 * 16),
        ("VAE", {"network": Coder([8])}, (X,), 4),
        ("SPADE", {"network": Coder([8])}, (X, LABELS), 32),
        ("SRR", {"representation": Restoring()}, (X,), 3),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_module_with_state_trains_stops_and_saves(name, own, data, code_size, tmp_path):
    heard, path = [], tmp_path / "own.mvad"
    detector = getattr(mv, name)(
        **own,
        epochs=40,
        optimizer=optax.sgd(0.0),
        callback=lambda epoch, metrics: heard.append(metrics["loss"]) or epoch == 3,
    ).fit(*data)
    assert_array_equal(heard, detector.history_["loss"])
    assert len(heard) == 3
    leaves = {jax.tree_util.keystr(at): x for at, x in jax.tree.leaves_with_path(detector.params_)}
    scales, variances = (
        [x for at, x in leaves.items() if f"['norm']['{n}']" in at] for n in ("scale", "var")
    )
    assert (scales[0] == 1).all()  # As it began, under an optimiser that moves nothing.
    assert (variances[0] != 1).all()

    detector.save(path)
    with pytest.raises(ValueError, match=rf"load\(path, {next(iter(own))}=(Coder|Restoring)\("):
        mv.load(path)
    loaded = mv.load(path, **own)
    assert_allclose(loaded.decision_function(data[0]), detector.decision_scores_, rtol=1e-5)
    assert loaded.latent_codes(data[0]).shape == (100, code_size)


def test_an_own_network_learns_sweeps_shards_and_exports(tmp_path, on_cpus):
    detector = mv.DERM(network=Coder([8]), optimizer=optax.adamw, epochs=30, learning_rate=0.03)
    solo = detector.copy().fit(X)
    assert solo.history_["loss"][-1] < solo.history_["loss"][0] - 1
    detector.devices = 2
    swept = mv.sweep(detector, X, {"learning_rate": [0.001, 0.03]})["detector"]
    assert swept[0].history_["loss"][-1] > solo.history_["loss"][-1]
    assert_allclose(swept[1].decision_scores_, solo.decision_scores_, rtol=0.01)
    assert_allclose(solo.export().call(solo.encode(X[:3])), solo.decision_scores_[:3], rtol=1e-4)

    solo.save(tmp_path / "own.mvad")
    for other in (Coder([8], gain=2.0), nn.Dense(8)):
        with pytest.raises(ValueError, match="network given is not what"):
            mv.load(tmp_path / "own.mvad", network=other)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match=r"shape \(1, 8\), it returned the shape \(1, 3\)"):
        mv.DERM(network=nn.Dense(3)).fit(X)
    with pytest.raises(ValueError, match="network must be an instance of a Flax Linen module"):
        mv.RDA(network=Coder).fit(X)
    with pytest.warns(mv.DataWarning, match="GDE took no gradient steps"):
        mv.GDE(callback=print).fit(X)


def test_a_checkpoint_knows_own_code_by_what_it_does_and_not_by_its_address():
    def made(rate, activation):
        script = {"nn": nn, "__name__": "script"}
        exec(f"class Inner(nn.Module):\n def __call__(self, x): return nn.{activation}(x)", script)
        exec("class Net(nn.Module):\n def __call__(self, x): return Inner()(x)", script)
        return repr(described([optax.adamw(optax.cosine_decay_schedule(rate, 9)), script["Net"]()]))

    assert made(0.1, "gelu") != made(0.1, "relu") == made(0.1, "relu") != made(0.2, "relu")

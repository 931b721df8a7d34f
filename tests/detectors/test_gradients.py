import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import mvad_jax as mv
from mvad_jax.testing import samples

pytestmark = pytest.mark.xdist_group("DERM")

X, TRUTH = samples.plane(384, 20)
LABELS = np.where(np.arange(384) < 30, -1, TRUTH)
EPOCHS = 40


@pytest.fixture(scope="module")
def analysis():
    return mv.gradient_analysis(X, LABELS, ["derm"], seeds=[4, 7], epochs=EPOCHS)


def test_weights_and_norms_are_the_derivatives_on_paper():
    still = mv.DERM.published(epochs=1, batch_size=384, learning_rate=1e-12)
    analysis = mv.gradient_analysis(X, aggregations=[("term", -0.1)], detector=still)
    (detector,), found = analysis.detectors.values(), analysis.by_row()
    features, network = detector.encode(X), detector.fitted_.trained.method.network
    losses = np.square(detector.reconstruct(X) - features).sum((0, 2))
    assert_allclose(found["weight"], 384 * softmax(-0.1 * losses), rtol=1e-3)

    def last_rows_loss(members):
        restored = jax.vmap(network.apply, (0, None))(members, features[-1])
        return ((restored - features[-1:]) ** 2).sum()

    slopes = jax.tree.leaves(jax.device_get(jax.jit(jax.grad(last_rows_loss))(detector.params_)))
    norm = np.linalg.norm(np.concatenate([slope.ravel() for slope in slopes]))
    assert found["gradient_norm"].iloc[-1] == pytest.approx(norm, rel=1e-3)


def test_the_weights_are_those_of_training_with_its_noise():
    still = {"epochs": 2, "batch_size": 384, "learning_rate": 1e-12}
    detector = mv.DERM(aggregation="term", track_weights=True, **still).fit(X)
    first, second = detector.history_["weights"]
    assert_allclose([first.mean(), second.mean()], 1, rtol=1e-5)
    assert np.abs(first / second - 1).mean() > 0.02


def test_the_summary_describes_each_group(analysis):
    rows = analysis.by_row().query("seed == 7").eval("pull = weight * gradient_norm")
    odd = rows.tail(20)
    line = analysis.summary.set_index(["seed", "group"]).loc[7, "anomalous"]
    assert list(line[["run", "t", "epoch", "rows"]]) == ["DERM, t=1", 1, EPOCHS, 20]
    expected = {
        "mean": odd["weight"].mean(),
        "q25": np.quantile(odd["weight"], 0.25),
        "share": odd["weight"].sum() / 384,
        "gradient_norm": odd["gradient_norm"].mean(),
        "pull": odd["pull"].sum() / rows["pull"].sum(),
    }
    assert_allclose(list(line[list(expected)]), list(expected.values()), rtol=1e-4)
    assert list(analysis.summary["rows"]) == [334, 20, 30] * 2
    assert "DERM, t=1" in repr(analysis)


def test_each_seed_takes_the_course_of_a_plain_fit_without_labels(analysis):
    course = analysis.course.query("seed == 4 and group == 'anomalous'")
    assert_array_equal(course["epoch"], np.arange(1, EPOCHS + 1))
    assert course["mean"].iloc[-1] < 0.6 * course["mean"].iloc[0]
    assert analysis.detectors["DERM, t=1"].random_state == 4
    plain = mv.DERM(epochs=3, random_state=7).fit(X).history_["loss"]
    assert_allclose(analysis.fits["DERM, t=1", 7].history_["loss"][:3], plain, rtol=1e-4)
    assert_allclose(course["mean"].iloc[2], analysis.by_row(3)["weight"][364:384].mean())
    with pytest.raises(ValueError, match="epoch must be from 1 to 40, not 0"):
        analysis.by_row(0)


def test_a_row_has_no_weight_until_training_reaches_it():
    analysis = mv.gradient_analysis(X, aggregations="erm", batch_size=1, hidden=(2,))
    assert list(analysis.course["rows"]) == [*range(50, 384, 50), 384, 384, 384]
    assert_allclose(analysis.course[["mean", "median", "share", "pull"]], 1)
    assert analysis.by_row(1)["weight"].isna().sum() == 384 - 50


class Scaled(nn.Module):
    @nn.compact
    def __call__(self, x):
        return x * self.param("gain", nn.initializers.constant(0.5), ())


def test_ones_own_network_and_optimizer_are_analysed():
    own = {"network": Scaled(), "optimizer": optax.sgd(0.0), "members": 1, "epochs": 1}
    analysis = mv.gradient_analysis(
        X, None, "derm", seeds=[0, 1], detector=mv.DERM.published(**own)
    )
    # The loss is |x|^2 (1 - gain)^2, so its slope by the gain has the size |x|^2.
    squares = np.square(analysis.detectors["DERM, t=1"].encode(X)).sum(1)
    assert_allclose(analysis.by_row()["gradient_norm"], np.tile(squares, 2), rtol=1e-4)


def test_a_function_needs_no_labels_and_runs_share_a_drawn_seed():
    choices = [mv.losses.erm, (mv.losses.term, -2)]
    settings = {"network": Scaled(), "epochs": 1, "random_state": None}
    analysis = mv.gradient_analysis(X, aggregations=choices, **settings)
    assert list(analysis.summary["run"]) == ["erm", "term, t=-2"]
    assert set(analysis.summary["group"]) == {"unlabelled"}
    (seed,) = {detector.random_state for detector in analysis.detectors.values()}
    assert seed is not None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": TRUTH[:5]}, "one label for each of the 384 rows"),
        ({"aggregations": []}, "aggregations is empty"),
        ({"aggregations": "median"}, "aggregation must be"),
        ({"aggregations": ("term", -1)}, "aggregation must be"),
        ({"aggregations": ["erm", ("derm", -1)]}, "t, under DERM, must be"),
        ({"aggregations": ["derm", ("derm", 1)]}, "both called 'DERM, t=1'"),
        ({"t": 2}, "t is set for each run"),
        ({"contamination": 0}, "holds rows out"),
        ({"seeds": 3}, "seeds must be a list"),
        ({"detector": mv.GDE()}, "detector must be a DERM"),
        ({"epoch": 2}, "no setting 'epoch'"),
    ],
)
def test_a_bad_request_is_refused_before_any_training(options, message, monkeypatch):
    monkeypatch.setattr(
        "mvad_jax.detectors.gradients.fit_all", lambda *_: pytest.fail("it trained")
    )
    with pytest.raises(ValueError, match=message):
        mv.gradient_analysis(X, **options)

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from mvad_jax.testing import samples
from mvad_jax.training import alternating, checkpoints, make_mesh, together

X, TRUTH = samples.plane(400, 12)
VIEWS = {"left": [0, 1, 2, 3], "right": [4, 5, 6, 7]}
SEEDS = {"random_state": [0, 1], "learning_rate": [1e-3, 3e-3]}
# Few epochs, because training amplifies the rounding that differs between two programs.
SWEEPS = [
    (mv.DERM(epochs=5, aggregation="term"), {"t": [-2.0, 0.0]}, {}),
    (mv.CGAE(epochs=3, views=VIEWS), {"alignment_weight": [0.1, 2], "cross_weight": [1, 3]}, {}),
    (mv.MultiVAE(epochs=3, views=VIEWS), {"kl_weight": [0.01, 1]}, {}),
    (mv.GOAD(epochs=1), {}, {}),
    (mv.SRR(epochs=2, representation="goad"), {"anomaly_share": [0.02, 0.1]}, {}),
    (
        mv.SPADE(epochs=2),
        {"alpha": [0, 1], "beta": [1, 4]},
        {"labels": np.r_[[0] * 41, [-1] * 359]},
    ),
    (mv.RDA(rounds=4, tolerance=0.4), {"lam": [0.05, None]}, {}),
    (mv.DCVAE(epochs=3), {"beta": [1, 8], "gamma": [0, 5]}, {"condition": np.arange(400) % 3}),
    (mv.RFVAE(epochs=3), {"gamma": [0, 20]}, {}),
]


@pytest.fixture
def widths(monkeypatch):
    """How many members each call of the driver trains, as on one core."""
    seen, train = [], together.train

    def watched(step, state, *arguments, **options):
        seen.append(np.size(state.step))
        return train(step, state, *arguments, **options)

    monkeypatch.setattr(together, "train", watched)
    monkeypatch.setattr(together, "usable_cores", lambda: 1)
    return seen


@pytest.mark.parametrize(
    ("detector", "values", "known"),
    [
        pytest.param(*sweep, id=name, marks=pytest.mark.xdist_group(name))
        for sweep in SWEEPS
        for name in [type(sweep[0]).__name__]
    ],
)
def test_each_member_equals_its_solo_fit(detector, values, known, widths):
    points = [{name: pair[at] for name, pair in (values | SEEDS).items()} for at in (0, 1)]
    table = mv.sweep(detector, X, [{k: [v] for k, v in p.items()} for p in points], **known)
    assert widths == [2]
    for point, member in zip(points, table["detector"], strict=True):
        solo = clone(detector).set_params(**point).fit(X, **known)
        assert_allclose(member.decision_scores_, solo.decision_scores_, rtol=2e-3, atol=1e-3)
        assert member.history_.keys() == solo.history_.keys()
        assert_allclose(member.history_["loss"], solo.history_["loss"], rtol=1e-4)
    assert table["loss"].nunique() == 2


@pytest.mark.xdist_group("DERM")
class TestWithDERM:
    def test_the_table_is_tidy(self):
        def auroc(member):
            return {"auroc": roc_auc_score(TRUTH, member.decision_scores_)}

        detector = mv.DERM(epochs=5, contamination=0.1)
        table = mv.sweep(detector, X, SEEDS, measure=auroc)
        assert list(table) == [*SEEDS, "loss", "flagged", "auroc", "detector"]
        assert table[[*SEEDS]].to_numpy().tolist() == [[0, 1e-3], [0, 3e-3], [1, 1e-3], [1, 3e-3]]
        assert (table["flagged"] == 0.1).all()
        assert table["auroc"][3] == auroc(table["detector"][3])["auroc"]
        assert not hasattr(detector, "threshold_")

    def test_other_settings_get_a_program_of_their_own(self, widths):
        table = mv.sweep(mv.DERM(), X, {"epochs": [2, 5], "random_state": [0, 1]})
        assert widths == [2, 2]
        assert [len(member.history_["loss"]) for member in table["detector"]] == [2, 2, 5, 5]

    def test_one_diverging_member_spares_the_others(self, widths):
        with pytest.warns(mv.DataWarning, match="diverged in 1 of 2"):
            table = mv.sweep(mv.DERM(epochs=5), X, {"learning_rate": [1e25, 2e-3]})
        assert table["detector"][0] is None
        assert np.isnan(table["loss"][0])
        assert_allclose(table["loss"][1], mv.DERM(epochs=5).fit(X).history_["loss"][-1], rtol=1e-4)
        with pytest.raises(mv.DivergenceError):
            mv.sweep(mv.DERM(epochs=5), X, {"learning_rate": [1e25, 1e26]})

    def test_clean_members_hold_out_their_own_rows(self):
        detector = mv.DERM(epochs=5, contamination=0, false_alarm_rate=0.1)
        member = mv.sweep(detector, X, SEEDS)["detector"][3]
        assert member.threshold_ == pytest.approx(clone(member).fit(X).threshold_, rel=1e-3)

    @pytest.mark.parametrize("devices", [2, "mesh"])
    def test_members_may_be_split_over_devices(self, devices, on_cpus):
        devices = make_mesh(rows=2, members=2) if devices == "mesh" else devices
        table = mv.sweep(mv.DERM(epochs=5, devices=devices), X, {"random_state": range(3)})
        solo = mv.DERM(epochs=5, random_state=2).fit(X)
        assert_allclose(table["detector"][2].decision_scores_, solo.decision_scores_, rtol=1e-3)

    def test_an_interrupted_sweep_resumes(self, tmp_path, monkeypatch):
        def failing(run, carry, _):
            return alternating(run, carry, interrupt)

        def interrupt(*_):
            raise InterruptedError

        monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
        detector = mv.DERM(epochs=2, track_weights=True, checkpoint=tmp_path)
        with monkeypatch.context() as patch:
            patch.setattr("mvad_jax.methods.derm.tracking.alternating", failing)
            with pytest.raises(InterruptedError):
                mv.sweep(detector, X, SEEDS)
        assert list(tmp_path.glob("**/stretch_0/4"))
        resumed = mv.sweep(detector, X, SEEDS)
        whole = mv.sweep(detector.set_params(checkpoint=None), X, SEEDS)
        assert_array_equal(resumed["loss"], whole["loss"])
        assert not list(tmp_path.iterdir())


@pytest.mark.xdist_group("SRR")
def test_nested_settings_are_swept_on_copies():
    detector = mv.SRR(classifier=mv.GDE())
    table = mv.sweep(detector, X, {"classifier__knee": [2.0, 8.0]})
    assert [member.classifier.knee for member in table["detector"]] == [2, 8]
    assert repr(detector) == "SRR(classifier=GDE())"


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"t": 1.0}, r"values of t must be a list, such as \[1.0\]"),
        ({"aggregation": "erm"}, "must be a list"),
        ({"t": []}, "no combination"),
        ({"colour": [1]}, "no setting 'colour'"),
        ({"dropout": [0.1, 2]}, "dropout must be"),
        ({"column_types": [None]}, "cannot be swept"),
    ],
)
def test_a_bad_grid_is_explained(grid, message):
    with pytest.raises(ValueError, match=message):
        mv.sweep(mv.DERM(), X, grid)

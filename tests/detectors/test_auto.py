import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from mvad_jax.fitting import running
from mvad_jax.methods.cellwise.records import SPARE_GROUP
from mvad_jax.testing import samples

pytestmark = pytest.mark.xdist_group("AutoDetector")

X, TRUTH = samples.plane(400, 12)
SOME_LABELS = np.where(np.arange(400) <= 40, 0, -1)


@pytest.mark.parametrize(
    ("name", "data", "settings", "known"),
    [
        ("CGAE", [X[:, :4], X[:, 4:]], {}, {}),
        ("CGAE", X, {"views": {"left": [0, 1, 2, 3], "right": [4, 5, 6, 7]}}, {}),
        ("MultiVAE", {"left": X[:, :4], "right": X[:, 4:]}, {"contamination": 0}, {}),
        ("RDA", samples.stripes(400)[0], {}, {}),
        ("SPADE", X, {}, {"labels": np.where(np.arange(400) <= 200, 0, -1)}),
        ("DCVAE", X, {}, {"condition": np.arange(400) % 2}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_picks_by_what_it_is_given_and_saves_the_choice(name, data, settings, known, tmp_path):
    detector = mv.AutoDetector(**settings).fit(data, **known)
    detector.save(tmp_path / "model.mvad")
    loaded = mv.load(tmp_path / "model.mvad")
    assert loaded.choice_.startswith(name)
    assert type(loaded.chosen_).__name__ == name
    given = {key: value for key, value in known.items() if key == "condition"}
    assert_array_equal(loaded.decision_function(data, **given), detector.decision_scores_)
    if name == "RDA":
        assert_allclose(detector.low_rank_ + detector.sparse_, detector.encode(data), atol=1e-6)
        assert detector.chosen_ is detector.chosen_
    if name == "CGAE":
        assert "view" in loaded.explain(data)
        assert len(loaded.diagnose(data)) == 400


def test_labels_count_only_when_given_by_name():
    scores = mv.AutoDetector().fit(X).decision_scores_
    assert_array_equal(mv.AutoDetector().fit(X, TRUTH).decision_scores_, scores)
    labelled = mv.AutoDetector().fit(samples.frame().assign(known=SOME_LABELS), labels="known")
    assert labelled.encoder_.used == samples.COLUMNS
    with pytest.raises(ValueError, match="both views and a condition"):
        mv.AutoDetector().fit([X, X], condition=np.arange(400) % 2)


def test_a_few_labels_are_feedback_to_the_same_model():
    labels = np.where(np.isin(np.arange(400), [0, 1, 2, 398, 399]), TRUTH, -1)
    taught = mv.AutoDetector().fit(X).feedback(X, labels)
    labelled = mv.AutoDetector().fit(X, labels=labels)
    assert labelled.choice_.endswith("with the labels as feedback")
    assert_array_equal(labelled.decision_scores_, taught.decision_scores_)
    assert mv.AutoDetector(contamination=0.1).fit(X, labels=labels).labels_.sum() == 40


def test_before_fitting_and_for_what_the_choice_lacks():
    with pytest.raises(mv.NotFittedError):
        _ = mv.AutoDetector().choice_
    detector = mv.AutoDetector().fit(X)
    with pytest.raises(AttributeError, match="this AutoDetector has no 'diagnose'"):
        detector.diagnose(X)
    with pytest.raises(ValueError, match="this AutoDetector was fitted without a condition"):
        detector.decision_function(X, condition=1)


@pytest.mark.parametrize("law", ["normal", "uniform", "lognormal", "poisson"])
def test_nothing_is_found_in_noise(law):
    noise = getattr(np.random.default_rng(0), law)(size=(2000, 8))
    assert not mv.AutoDetector().fit(noise).labels_.any()


def test_rare_flags_in_a_short_table_are_not_odd():
    flags = np.random.default_rng(0).random((300, 8)) < 0.02
    assert mv.AutoDetector().fit(flags).labels_.mean() < 0.005


@pytest.mark.parametrize("count", [2, 100])
def test_the_flags_are_the_anomalies(count):
    x = np.random.default_rng(0).normal(size=(2000, 8))
    x[:count] = 4 * np.sign(x[:count]) + x[:count]
    assert mv.AutoDetector().fit(x).labels_.nonzero()[0].tolist() == list(range(count))


def test_a_rare_code_between_common_ones_stands_out():
    codes = np.random.default_rng(0).choice([10.0, 20, 30, 40], (400, 8))
    codes[TRUTH == 1, :3] = 25
    assert roc_auc_score(TRUTH, mv.AutoDetector().fit(codes).decision_scores_) > 0.9


@pytest.mark.parametrize("contamination", ["auto", 0])
def test_a_broken_relation_is_blamed_on_one_of_its_two_columns(contamination):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 8)), columns=samples.COLUMNS)
    table["f"] = 3 * table["c"] + 0.1 * table["f"]
    detector = mv.AutoDetector(contamination=contamination).fit(table)
    broken = table[table["c"].abs().between(1, 2)].head(100).eval("f = -f")
    assert detector.explain(broken, top=1)["column"].isin(["c", "f"]).mean() >= 0.9
    assert np.median(detector.p_values(broken)) < 0.02


def test_gaps_are_evidence_only_where_training_had_none():
    gapped = X.copy()
    gapped[np.arange(400), np.arange(400) % 8] = np.nan
    assert mv.AutoDetector().fit(X).predict(gapped).all()
    used_to_gaps = mv.AutoDetector().fit(np.where(np.arange(400)[:, None] % 3, X, gapped))
    assert used_to_gaps.predict(gapped[:388]).mean() < 0.03


def mixed_table(rows, numbers, kinds):
    rng = np.random.default_rng(numbers)
    table = pd.DataFrame(rng.normal(size=(rows, numbers)).round(2)).add_prefix("x")
    return table.assign(
        **{f"kind{at}": rng.choice([*"abcdef"[:n]], rows) for at, n in enumerate(kinds)}
    )


def test_a_second_table_of_another_shape_compiles_nothing(compilations, on_cpus):
    for table in mixed_table(300, 3, [2]), mixed_table(700, 11, [6, 3, 4]):
        compilations.clear()
        assert len(mv.AutoDetector().fit(table).explain(table[:5], top=1)) == 5
    assert not compilations


def test_spare_slots_count_for_nothing():
    table = mixed_table(300, 3, [2])
    fitted = mv.AutoDetector().fit(table).fitted_
    scorer, features = fitted.scorer, fitted.encoder.encode(fitted.encoder.read(table))
    networks = scorer.params.cellwise
    spare = np.asarray(networks["judged"].groups) == SPARE_GROUP
    assert spare.sum() == 20

    # Neither what a spare slot's network says nor what the others would read of it matters.
    weights = jax.tree.map(np.array, networks["network"]["params"])
    weights["head_bias"][spare[:16]] += 3
    weights["kernel"][:64][np.tile(spare[:16], 4)] += 3
    changed = scorer.params._replace(cellwise=networks | {"network": {"params": weights}})
    assert_array_equal(scorer._replace(params=changed).scores(features), fitted.scores)
    layers = scorer.params.ensemble.autoencoders["params"]
    read = np.abs(layers["encoder"]["Dense_0"]["kernel"]).sum((0, 2))
    restored = np.abs(layers["decoder"]["Dense_1"]["kernel"]).sum((0, 1))
    assert np.flatnonzero(read).tolist() == np.flatnonzero(restored).tolist() == [0, 1, 2, 16]


@pytest.mark.parametrize("rule", [None, "line", "product", "rare"])
def test_a_long_table_keeps_its_networks_if_any_column_foretells_another(rule):
    x = np.random.default_rng(0).normal(size=(21_000, 4))
    related = {
        None: 0,
        "line": x[:, 1] / 2,
        "product": x[:, 1] * x[:, 2],
        "rare": 3.0 * (x[:, 1] > 2.3),
    }
    x[:, 0] += related[rule]
    detector = mv.Cellwise().fit(x)
    assert len(detector.params_["judged"].numbers) == (4 if rule else 0)
    if rule is None:
        wrong = x[:2] + np.array([[0, 0, 30, 0]])
        assert detector.predict(wrong).all()
        assert detector.explain(wrong, top=1)["column"].tolist() == [2, 2]


def test_the_fit_is_the_same_on_one_core(monkeypatch):
    scores = mv.AutoDetector().fit(X).decision_scores_
    monkeypatch.setattr(running, "usable_cores", lambda: 1)
    assert_array_equal(mv.AutoDetector().fit(X).decision_scores_, scores)

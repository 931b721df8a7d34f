"""Inputs too large to hold, made so by a small budget."""

import grain
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from mvad_jax.fitting import fit, streaming
from mvad_jax.fitting.thresholds import automatic_cut
from mvad_jax.testing import samples

pytestmark = pytest.mark.xdist_group("large")

ROWS, SAMPLE = 10_000, 400
MEMORY = 2 * 2560 * SAMPLE
X, TRUTH = samples.plane(ROWS, 100)
FRAME = pd.DataFrame(X, columns=samples.COLUMNS)


@pytest.fixture
def on_disk(tmp_path):
    def write(frame=FRAME):
        frame.to_parquet(tmp_path / "rows.parquet", row_group_size=3000)
        return mv.stream(tmp_path / "rows.parquet", memory=MEMORY)

    return write


@pytest.fixture
def trained_on(monkeypatch):
    """The batches that fits draw from their streams."""
    seen, batches = [], streaming.StreamedEpochs.batches

    def recorded(*arguments):
        for batch in batches(*arguments):
            seen.append(batch)
            yield batch

    monkeypatch.setattr(streaming.StreamedEpochs, "batches", recorded)
    return seen


def test_an_input_that_fits_gives_the_results_in_memory(tmp_path):
    x = X[-400:]
    np.save(tmp_path / "x.npy", x)
    FRAME[-400:].to_parquet(tmp_path / "x.parquet")
    expected = mv.GDE().fit(x)
    mapped, records = np.load(tmp_path / "x.npy", mmap_mode="r"), grain.MapDataset.source(list(x))
    for source in (tmp_path / "x.npy", mapped, str(tmp_path / "x.parquet"), records):
        detector = mv.GDE().fit(source)
        assert detector.sampled_rows_ is None
        assert_allclose(detector.decision_scores_, expected.decision_scores_, rtol=1e-5)
    assert_array_equal(mv.GDE().fit(mapped).decision_scores_, expected.decision_scores_)


def test_a_sorted_input_is_sampled_all_over_and_scored_in_order(on_disk, tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "THRESHOLD_ROWS", 2000)
    frame = FRAME.sort_values("a").reset_index(drop=True)
    frame = frame.assign(line=frame.index, site=np.repeat(["x", "y"], ROWS // 2))
    stream = on_disk(frame)
    with pytest.warns(mv.DataWarning, match=r"line \(row number\)"):
        detector = mv.GDE(contamination=0.1).fit(stream)
    assert len(detector.sampled_rows_) == SAMPLE
    assert abs(detector.encoder_.scaling.centre[0] - frame["a"].median()) < 0.15
    assert 0.085 < detector.labels_.mean() < 0.115
    scores = detector.decision_function(frame)
    assert_allclose(detector.decision_scores_, scores, rtol=1e-4)
    assert_allclose(detector.decision_function(stream), scores, rtol=1e-4)
    assert_array_equal(detector.predict(stream), detector.labels_)
    assert_array_equal(detector.encode(stream), detector.encode(frame))
    assert_allclose(detector.p_values(stream), detector.p_values(frame), atol=1 / SAMPLE)
    pd.testing.assert_frame_equal(detector.explain(stream, 1), detector.explain(frame, 1))

    detector.save(tmp_path / "model.mvad")
    assert (tmp_path / "model.mvad").stat().st_size < 4 * ROWS
    loaded = mv.load(tmp_path / "model.mvad")
    assert (loaded.training_rows_, loaded.threshold_) == (ROWS, detector.threshold_)
    with pytest.raises(AttributeError, match="10,000 training rows were not kept"):
        _ = loaded.labels_


def test_a_method_that_learns_its_sample_by_heart_still_flags_the_share_asked_for():
    stream = mv.stream(np.random.default_rng(0).normal(size=(4000, 64)), memory=2 * 2560 * 100)
    detector = mv.GDE(shrinkage=0.0, contamination=0.05)
    cut = detector.fit(stream).threshold_
    assert detector.labels_.mean() == 0.05
    assert detector.fit(stream.unscored()).threshold_ == pytest.approx(cut, rel=1e-4)


def test_the_automatic_cut_allows_for_the_rows_beyond_the_sample():
    scores = np.random.default_rng(0).exponential(size=400_000)
    assert automatic_cut(scores[:20_000], 400_000) == pytest.approx(automatic_cut(scores), rel=0.03)


def test_surprises_outside_the_sample_are_scored(on_disk):
    frame = FRAME.astype({"a": str}).assign(site="x")
    outside = np.setdiff1d(np.arange(ROWS), mv.GDE().fit(on_disk(frame)).sampled_rows_)
    frame.loc[outside[[5, -5]], "a"] = "broken"
    frame.loc[outside[9], "site"] = "new"
    with pytest.warns(mv.DataWarning, match=rf"'broken' \(row {outside[5]}\)") as notes:
        detector = mv.GDE().fit(on_disk(frame))
    assert len(notes) == 1
    assert np.isfinite(detector.decision_scores_).all()
    assert detector.labels_[outside[9]] == 1


@pytest.mark.parametrize("seeks", [False, True])
def test_an_epoch_passes_once_over_each_row_that_is_not_held_out(on_disk, trained_on, seeks):
    x = X[np.argsort(X[:, 0])]
    stream = mv.stream(x, memory=MEMORY) if seeks else on_disk(pd.DataFrame(x).rename(columns=str))
    detector = mv.DERM(epochs=2, contamination=0, false_alarm_rate=0.05).fit(stream)
    assert len(detector.history_["loss"]) == 2
    seen = np.concatenate([batch.values[:, 0] for batch in trained_on])
    held_out = np.delete(detector.sampled_rows_, detector.fitted_.trained_on)
    expected = np.delete(detector.encode(x)[:, 0], held_out)
    assert len(held_out) == SAMPLE // 5
    for one_pass in seen[: 2 * len(expected)].reshape(2, -1):
        assert_array_equal(np.sort(one_pass), expected)
    assert max(abs(batch.values[:, 0].mean()) for batch in trained_on) < 0.5


def test_a_sweep_on_a_stream_equals_its_solo_fits(on_disk):
    table = mv.sweep(mv.DERM(epochs=2), on_disk(), {"random_state": [0, 1]})
    solo = mv.DERM(epochs=2, random_state=1).fit(on_disk()).decision_scores_
    assert_allclose(table["detector"][1].decision_scores_, solo, rtol=1e-3)
    assert_array_equal(mv.DERM(epochs=2, random_state=1).fit(on_disk()).decision_scores_, solo)
    assert roc_auc_score(TRUTH, solo) > 0.95


def test_an_interrupted_fit_resumes_to_the_same_scores(on_disk, tmp_path, monkeypatch, on_cpus):
    stream, folder, batches = on_disk(), tmp_path / "progress", streaming.StreamedEpochs.batches
    expected = mv.DERM(epochs=2).fit(stream).decision_scores_

    def interrupted(*arguments):
        yield from (batch for batch, _ in zip(batches(*arguments), range(150), strict=False))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("mvad_jax.training.checkpoints.SECONDS_BETWEEN_SAVES", 0)
        patch.setattr(streaming.StreamedEpochs, "batches", interrupted)
        with pytest.raises(KeyboardInterrupt):
            mv.DERM(epochs=2, checkpoint=folder).fit(stream)
    assert list(folder.glob("*/*/*"))
    resumed = mv.DERM(epochs=2, checkpoint=folder).fit(stream)
    assert_array_equal(resumed.decision_scores_, expected)


def test_views_and_goad_train_on_all_rows(trained_on):
    gapped = np.where(np.random.default_rng(0).random(X.shape) < 0.001, np.nan, X)
    views = {"left": X[:, :4], "right": X[:, 4:]}
    for detector, data in ((mv.CGAE(epochs=1), views), (mv.GOAD(epochs=1), gapped)):
        trained_on.clear()
        detector.fit(mv.stream(data, memory=MEMORY))
        assert len(trained_on) == -(-ROWS // detector.batch_size)
        assert roc_auc_score(TRUTH, detector.decision_scores_) > 0.9


def test_a_rare_condition_is_learnt_and_each_row_keeps_its_own(on_disk, trained_on):
    condition = np.where(X[:, 0] > 0, "high", "low")
    condition[[17, 9000]] = "rare"
    stream = on_disk()
    detector = mv.CVAE(epochs=1).fit(stream, condition=condition)
    assert {17, 9000} <= set(detector.sampled_rows_)
    signs = np.concatenate([cells.values[codes == 0, 0] for cells, codes in trained_on])
    assert len(signs) > 4900
    assert signs.min() > -0.2
    scores = detector.decision_function(FRAME, condition=condition)
    assert_allclose(detector.decision_scores_, scores, rtol=1e-4)
    assert_allclose(detector.decision_function(stream, condition=condition), scores, rtol=1e-4)


def test_labelled_rows_join_the_sample_and_do_not_move_the_cut(on_disk):
    labels = np.where(np.arange(ROWS) >= ROWS - 80, 1.0, np.nan)
    detector = mv.SPADE(epochs=3, contamination=0.05)
    with pytest.warns(mv.DataWarning, match=r"epochs pass over a sample of 4\d\d of the 10,000"):
        detector.fit(on_disk(FRAME.assign(known=labels)), "known")
    assert "known" not in detector.encoder_.used
    assert (detector.pseudo_labels_[-80:] == 1).all()
    assert detector.labels_.mean() == 0.05
    assert detector.set_threshold("auto").labels_[-80:].mean() > 0.5


def test_mapped_images_need_no_heavy_library(tmp_path, new_process):
    np.save(tmp_path / "images.npy", samples.stripes(5000, 20)[0])
    source = (
        "import sys, mvad_jax as mv\n"
        "stream = mv.stream(sys.argv[1], memory=2e6)\n"
        "scores = mv.RDA().fit(stream).decision_scores_\n"
        "print(stream.fits, len(scores), (scores.argsort()[-20:] >= 4980).mean() > 0.8)\n"
        "print(*{'pyarrow', 'pandas', 'grain', 'tensorflow_datasets', 'sklearn'} & {*sys.modules})"
    )
    assert new_process(source, tmp_path / "images.npy").split() == ["False", "5000", "True"]

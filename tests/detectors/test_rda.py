import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from mvad_jax.methods.rda.glaring import glaring_rows
from mvad_jax.testing import samples

pytestmark = pytest.mark.xdist_group("RDA")


@pytest.fixture(scope="module")
def on_plane():
    x, truth = samples.plane(400, 12)
    return mv.RDA().fit(x), x, truth


def test_flagged_rows_are_those_whose_s_is_not_zero(on_plane):
    detector, x, truth = on_plane
    assert_allclose(detector.low_rank_ + detector.sparse_, detector.encode(x), atol=1e-5)
    assert_array_equal(detector.sparse_.any(1), detector.labels_)
    assert detector.labels_[truth == 1].all()


def test_few_normal_rows_are_flagged():
    """The median of five fits, because a code as narrow as the plane now and then folds it."""
    x, truth = samples.plane(400, 12)
    inner = (truth == 0) & (np.linalg.norm(x, axis=1) < 3.5)

    def share_flagged(rows, **settings):
        fits = (mv.RDA(random_state=seed, **settings).fit(x) for seed in range(5))
        return np.median([detector.labels_[rows].mean() for detector in fits])

    assert share_flagged(inner) < 0.05
    assert share_flagged(truth == 0, tolerance=0) < 0.05  # The rim takes all rounds to learn.


def test_s_of_new_rows_is_their_shrunk_residual(on_plane):
    detector, new = on_plane[0], samples.plane(20, 5, seed=1)[0]
    residuals = detector.encode(new) - detector.reconstruct(new)
    norms = np.linalg.norm(residuals, axis=1, keepdims=True)
    expected = residuals * np.maximum(0, 1 - detector.lambda_ / norms)
    assert_allclose(detector.decompose(new)[1], expected, atol=1e-5)
    assert_allclose(detector.decision_function(new), norms[:, 0], atol=1e-5)


def test_missing_and_huge_cells_keep_the_sum(on_plane):
    detector, new = on_plane[0], samples.plane(2, seed=1)[0]
    new[0, 0], new[1, 1] = np.nan, 1e30
    low_rank, sparse = detector.decompose(new)
    assert_allclose(low_rank + sparse, detector.encode(new), rtol=1e-5, atol=1e-5)
    assert sparse[0, 0] == 0
    assert abs(low_rank[1, 1]) < sparse[1, 1] / 10


def test_the_features_hold_the_plane(on_plane):
    detector, x, truth = on_plane
    codes = np.c_[detector.latent_codes(x), np.ones(len(x))][truth == 0]
    assert np.linalg.lstsq(codes, x[truth == 0])[1].sum() < 0.1 * np.square(x).sum()


def test_stops_when_the_reconstruction_stops_moving(on_plane):
    detector = on_plane[0]
    *earlier, last = detector.history_["movement"]
    assert last < detector.tolerance <= min(earlier)
    assert len(detector.history_["loss"]) == detector.rounds_ < detector.rounds


def test_given_epochs_are_run_in_full():
    history = mv.RDA(epochs=7, rounds=3, tolerance=9).fit(samples.plane()[0]).history_
    assert (len(history["loss"]), len(history["movement"])) == (7, 3)


def test_a_path_matches_single_fits_and_any_lambda_takes_about_as_many_rounds(on_plane):
    automatic, x, _ = on_plane
    path = mv.RDA().fit_path(x, [0.05, 0.5, 50.0, None])
    assert [detector.lambda_ for detector in path[:3]] == pytest.approx([0.05, 0.5, 50])
    flagged = [detector.labels_.sum() for detector in path[:3]]
    assert flagged[0] > flagged[1] > flagged[2] == 0
    assert_allclose(path[3].decision_scores_, automatic.decision_scores_, atol=0.05)
    rounds = [detector.rounds_ for detector in path]
    assert max(rounds) <= 2 * min(rounds) < automatic.rounds
    with pytest.raises(ValueError, match="lam must be a number above 0"):
        mv.RDA().fit_path(x, [1.0, -1.0])


def test_the_cell_penalty_finds_and_repairs_damaged_pixels():
    def damage(seed):
        clean = samples.stripes(400, seed=seed)[0][..., None] / 255
        hit = np.random.default_rng(seed).random(clean.shape) < 0.05
        return clean, np.where(hit, clean < 0.5, clean), hit

    detector = mv.RDA(penalty="cell", hidden=(32, 4)).fit(damage(0)[1])
    clean, damaged, hit = damage(1)
    low_rank, sparse = detector.decompose(damaged)
    assert (sparse[hit] != 0).mean() > 0.95
    assert (sparse[~hit] != 0).mean() < 0.05
    assert np.abs(low_rank - clean).mean() < np.abs(damaged - clean).mean() / 2


def test_the_column_penalty_finds_a_bad_column_and_keeps_it_for_new_rows():
    x = np.hstack([samples.plane()[0]] * 2)
    x[:, 5] = np.random.default_rng(1).normal(size=len(x))
    detector = mv.RDA(penalty="column", hidden=(32, 2)).fit(x)
    assert np.abs(detector.sparse_).sum(0).argmax() == 5
    assert np.abs(detector.sparse_[:, 5]).sum() > 0.9 * np.abs(detector.sparse_).sum()
    assert_allclose(detector.decompose(x[:3])[1], detector.sparse_[:3], atol=1e-5)


def test_the_papers_network_decodes_with_its_encoders_weights():
    images, truth = samples.stripes(400, 12)
    detector = mv.RDA(tied=True, hidden=(32, 8), learning_rate=0.03).fit(images)
    layers = detector.params_["network"]["params"]
    assert [leaf.shape for leaf in jax.tree.leaves(layers) if leaf.ndim == 2] == [(64, 32), (32, 8)]
    assert 0 < detector.latent_codes(images).min() < detector.latent_codes(images).max() < 1
    assert roc_auc_score(truth, detector.decision_scores_) > 0.95


def test_a_model_file_holds_no_training_rows(on_plane, tmp_path):
    detector, x, _ = on_plane
    detector.save(tmp_path / "model.mvad")
    loaded = mv.load(tmp_path / "model.mvad")
    assert_array_equal(loaded.decompose(x)[1], detector.sparse_)
    with pytest.raises(AttributeError, match="call decompose"):
        _ = loaded.sparse_


def test_a_folder_is_fitted_and_a_residual_map_marks_the_odd_stripe(tmp_path, on_plane):
    images, truth = samples.stripes(400, 12)
    for index, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"{index:03}.png")
    detector = mv.RDA().fit(tmp_path)
    assert detector.labels_[truth == 1].all()

    Image.fromarray(images[-1]).resize((64, 64), Image.Resampling.NEAREST).save(
        tmp_path / "big.png"
    )
    (residuals,) = detector.residual_map(tmp_path / "big.png")
    assert residuals.sum() == pytest.approx(1, abs=1e-5)
    assert residuals.sum(0).argmax() == images[-1].mean(0).argmax()
    with pytest.raises(ValueError, match="for a table, call explain"):
        on_plane[0].residual_map(on_plane[1])


@pytest.mark.parametrize("noise", [20, 1])
@pytest.mark.parametrize("odd", [0, 1, 5])
def test_bright_squares_among_plain_frames_are_not_learnt_and_equal_frames_pass(noise, odd):
    frames = np.random.default_rng(0).integers(30, 30 + noise, (100, 8, 8), np.uint8)
    frames[:odd, 2:6, 2:6] += 170
    detector = mv.RDA().fit(frames)
    assert set(np.argsort(-detector.decision_scores_)[:odd]) == set(range(odd))
    assert detector.labels_[:odd].all()
    assert detector.labels_[odd:].sum() <= (2 if noise > 1 else 0)


def test_a_second_kind_of_frame_and_small_classes_are_not_glaring():
    frames = np.random.default_rng(0).normal(0, 0.01, (200, 16))
    frames[140:, :8] += 1
    frames[7, 8:] += 1
    assert np.flatnonzero(glaring_rows(frames)).tolist() == [7]
    frames[:80] += np.eye(16)[:8].repeat(10, 0)
    assert not glaring_rows(frames)[8:].any()

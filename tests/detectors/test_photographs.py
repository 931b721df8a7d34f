"""Photographs from files to heat maps, under the tiny backbone."""

import copy
import dataclasses
import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import mvad_jax as mv
from mvad_jax.cli import main
from mvad_jax.data.files import images as image_files
from mvad_jax.testing import samples
from tests.photographs import part, write_parts

pytestmark = pytest.mark.xdist_group("photographs")
FLAWED = np.arange(4)  # Their folder's name comes first.


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_parts(tmp_path_factory.mktemp("parts"))


@pytest.fixture(scope="module")
def files(folder):
    return sorted(folder.glob("*/*.png"))


@pytest.fixture(scope="module")
def pile(folder):
    return mv.AutoDetector(patches=128).fit(folder)


def test_the_default_finds_the_flaws_in_a_pile_and_does_not_remember_them(pile):
    assert pile.choice_.startswith("PatchDetector")
    assert pile.encoder_.file_shape == (16, 32, 3)
    assert_array_equal(np.flatnonzero(pile.labels_), FLAWED)
    assert not pile.kept_[FLAWED].any()
    assert not np.isin(pile.params_.owners, FLAWED).any()


def test_refinement_unmasks_a_flaw_that_repeats():
    rng = np.random.default_rng(0)
    photos = np.stack([part(rng, (27, 63) if at < 4 else None) for at in range(40)])
    table = mv.sweep(mv.PatchDetector(patches=128), photos, {"anomaly_share": [0, None]})
    unrefined, refined = table["detector"]
    assert unrefined.encoder_ is refined.encoder_
    assert refined.decision_scores_[:4].min() > 1.2 * unrefined.decision_scores_[:4].max()


def test_maps_and_reasons_point_at_the_flaw_in_the_original(pile, files):
    (heat,) = pile.residual_map(files[:1])
    assert heat.sum() == pytest.approx(1, rel=1e-4)
    assert_allclose(np.array(np.unravel_index(heat.argmax(), heat.shape)) * 4.5, (18, 114), atol=9)
    (region,) = pile.explain(files[:1], top=1)["column"]
    assert region.left <= 110 < 118 <= region.right < region.left + 48
    assert region.top <= 14 < 22 <= region.bottom
    assert re.fullmatch(r"the upper right \(x \d+ to \d+, y \d+ to \d+\)", str(region))


def test_files_arrays_and_a_data_set_score_alike(pile, folder, files):
    pixels = np.stack([np.asarray(Image.open(file)) for file in files])
    for form in (files, pixels, mv.read_dataset(folder), mv.stream(folder)):
        assert_allclose(pile.decision_function(form), pile.decision_scores_, rtol=1e-4)
    assert_array_equal(pile.predict(pixels / 255), pile.labels_)


def test_a_large_folder_is_decoded_a_little_at_a_time(pile, folder, monkeypatch):
    counts, decoded = [], image_files.decoded
    monkeypatch.setattr(
        image_files, "decoded", lambda f, *a, **k: counts.append(len(f)) or decoded(f, *a, **k)
    )
    stream = mv.stream(folder, memory=20 * 2.56e6)
    assert pile.open(stream).stream.block_rows == 5
    assert_allclose(pile.decision_function(stream), pile.decision_scores_, rtol=1e-4)
    assert (sum(counts), max(counts)) == (40, min(pile.encoder_.backbone.batch_size, 5))
    detector = mv.AutoDetector(patches=128).fit(stream)
    assert len(detector.sampled_rows_) == 20
    assert len(detector.kept_) == 40
    assert set(np.argsort(detector.decision_scores_)[-4:]) == set(FLAWED)


def test_nearly_all_good_parts_calibrate(files):
    detector = mv.AutoDetector(contamination=0, false_alarm_rate=0.06, patches=128).fit(files[4:])
    assert len(detector.fitted_.calibration) == 17
    assert len(np.unique(detector.params_.owners)) == 36
    assert detector.predict(files[:4]).all()


def test_a_label_raises_the_flaws_that_are_like_it(pile, files):
    labels = np.select([np.arange(40) == 0, np.arange(40) >= 20], [1, 0], -1)
    detector = mv.AutoDetector(patches=128).fit(files, labels=labels)
    assert detector.kept_[20:].all()
    assert (detector.decision_scores_[FLAWED] > 1.2 * pile.decision_scores_[FLAWED]).all()
    assert_array_equal(np.flatnonzero(detector.labels_), FLAWED)


def test_evaluation_and_verdicts_see_the_photographs_themselves(pile, folder, files):
    found = mv.evaluate(folder, "folder", anomaly_value="flawed", patches=128)
    assert found.loc["AutoDetector", ["auroc", "flagged"]].tolist() == [1, 4]
    detector = copy.copy(pile)
    assert set(FLAWED) <= set(detector.review_queue(folder, 6))
    assert detector.feedback(files[:2], [0, 1]).predict(files[:2]).tolist() == [0, 1]


def test_a_saved_model_needs_no_backbone_file(pile, files, tmp_path, monkeypatch):
    pile.save(tmp_path / "model.mvad")
    monkeypatch.setenv("MVAD_BACKBONE", "absent")
    scores = mv.load(tmp_path / "model.mvad").decision_function(files)
    assert_array_equal(scores, pile.decision_scores_)


def test_an_image_of_another_kind_is_named(pile, files, tmp_path):
    (tmp_path / "cut.png").write_bytes(files[0].read_bytes()[:999])
    (tmp_path / "text.jpg").write_text("no picture")
    Image.new("RGB", (32, 16)).save(tmp_path / "icon.png")
    Image.new("F", (144, 72)).save(tmp_path / "depth.tif")
    complaints = {
        "cut.png": "cannot read",
        "text.jpg": "damaged",
        "icon.png": "too small",
        "depth.tif": "measurements",
    }
    for name, complaint in complaints.items():
        with pytest.raises(ValueError, match=rf"(?=.*{name})(?=.*{complaint})"):
            pile.decision_function([*files[:2], tmp_path / name])
    Image.new("RGB", (72, 300)).save(tmp_path / "tall.png")
    with pytest.warns(mv.DataWarning, match=r"another shape.*tall\.png"):
        pile.decision_function(tmp_path / "tall.png")
    with pytest.raises(ValueError, match="expected photographs, and not a table"):
        mv.PatchDetector().fit(samples.frame())


def test_small_images_and_conditions_need_no_backbone(folder):
    detector = mv.AutoDetector()
    assert detector.read(samples.stripes(5)[0]).shape == (5, 8, 8, 1)
    assert detector.read(folder, conditioned=True).shape == (40, 32, 64, 3)
    changed = dataclasses.replace(mv.read_dataset(folder), inputs=np.zeros((40, 32, 64, 3)))
    assert not detector.read(changed).any()


def test_srr_and_spade_take_the_backbone_as_their_representation(files):
    settings = {"representation": "backbone", "patches": 128}
    srr = mv.SRR(**settings).fit(files)
    spade = mv.SPADE(**settings, epochs=2).fit(files, np.where(np.arange(40) == 0, 1, -1))
    for detector in (srr, spade):
        assert set(np.argsort(detector.decision_scores_)[-4:]) == set(FLAWED)
    assert not srr.kept_[FLAWED].any()
    assert spade.pseudo_labels_[0] == 1
    assert srr.explain(files[:1], top=1)["column"][0].place == "upper right"


def test_features_for_other_code(files):
    by_patch = mv.photo_features(files[:3], by_patch=True, patches=128)
    rows = mv.photo_features(files[:3], patches=128)
    assert (by_patch.shape, rows.shape) == ((3, 8, 16, 2, 16), (3, 32))
    assert_allclose(rows[:, 16:], by_patch[..., -1, :].mean((1, 2)), atol=1e-5)


def test_the_command_draws_over_each_original_and_names_it(folder, tmp_path, capsys):
    photos = shutil.copytree(folder, tmp_path / "photos")
    outputs = ["--maps", photos / "maps", "--report", tmp_path / "report.html"]
    assert main([*map(str, ["detect", photos, "--set", "patches=128", "--top", 5, *outputs])]) == 0
    assert re.search(r"00\.png .* yes +the upper right \(x ", capsys.readouterr().out)
    assert len([*(photos / "maps").glob("*/*.heat.png")]) == 5
    drawn = np.asarray(Image.open(photos / "maps/flawed/00.png.heat.png"))
    original = np.asarray(Image.open(photos / "flawed/00.png"))
    assert_array_equal(drawn[:, :60], original[:, :60])
    assert (drawn[12:24, 108:120] != original[12:24, 108:120]).any()
    assert "The upper right (x " in (tmp_path / "report.html").read_text()
    assert len(mv.read_dataset(photos)) == 40

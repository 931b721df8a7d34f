import numpy as np
import pytest
from PIL import ExifTags, Image

from mvad_jax import DataWarning
from mvad_jax.data.files.images import write_residual_map
from mvad_jax.data.opening import read_dataset


def plain(mode, colour, size=(6, 4)):
    return Image.new(mode, size, colour)


def test_a_mixed_folder_takes_the_commonest_size_and_keeps_colour(tmp_path):
    (tmp_path / "night").mkdir()
    plain("L", 90).save(tmp_path / "a.png")
    plain("RGB", (200, 0, 0), (50, 70)).save(tmp_path / "b.JPG")
    plain("RGBA", (0, 0, 0, 0)).save(tmp_path / "c.png")
    plain("LA", (0, 128)).save(tmp_path / "d.png")
    plain("I;16", 100 * 256).save(tmp_path / "e.png")
    plain("P", 0).save(tmp_path / "f.png", transparency=0)
    plain("CMYK", (255, 0, 0, 0)).save(tmp_path / "g.jpeg")
    plain("1", 1).save(tmp_path / "night" / "h.png")
    (tmp_path / "notes.txt").write_text("not an image")
    (tmp_path / "._a.png").write_text("a resource fork")

    dataset = read_dataset(tmp_path)
    assert dataset.inputs.shape == (8, 4, 6, 3)
    colours = [[90] * 3, [200, 0, 0], [255] * 3, [127] * 3, [100] * 3, [255] * 3, [0, 255, 255]]
    np.testing.assert_allclose(dataset.inputs.mean((1, 2)), [*colours, [255] * 3], atol=2)
    assert dataset.columns["file"][1] == str(tmp_path / "b.JPG")
    assert dataset.columns["folder"][-1] == "night"


def test_grey_files_give_one_channel_and_their_exact_pixels(tmp_path):
    pixels = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10
    Image.fromarray(pixels).save(tmp_path / "a.png")
    Image.fromarray(pixels).convert("RGB").save(tmp_path / "b.png")
    np.testing.assert_array_equal(read_dataset(tmp_path).inputs, [pixels[..., None]] * 2)


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png"])
def test_exif_rotation_is_undone(tmp_path, name):
    upright = np.zeros((32, 16), np.uint8)
    upright[:8, :8] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # Turn a quarter clockwise to view.
    Image.fromarray(np.rot90(upright)).save(tmp_path / name, exif=exif)
    np.testing.assert_allclose(read_dataset(tmp_path / name).inputs[0, ..., 0], upright, atol=8)


def test_large_files_shrink_unless_a_shape_is_asked_for(tmp_path):
    plain("RGB", (0, 0, 200), (640, 480)).save(tmp_path / "a.jpg")
    assert read_dataset(tmp_path).inputs.shape == (1, 48, 64, 3)
    assert read_dataset([tmp_path / "a.jpg"] * 2, (100, 90)).inputs.shape == (2, 100, 90, 3)
    with pytest.warns(DataWarning, match=r"colour is ignored in .*a\.jpg"):
        assert read_dataset(tmp_path, (5, 5, 1)).inputs.shape == (1, 5, 5, 1)
    with pytest.raises(ValueError, match=r"shape \(5, 5, 2\)"):
        read_dataset(tmp_path, (5, 5, 2))


@pytest.mark.parametrize("name", ["bad.png", "bad.jpg"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.7])
def test_an_unreadable_image_is_named(tmp_path, name, kept):
    plain("L", 0).save(tmp_path / "a.png")
    file = tmp_path / name
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 40), np.uint8)).save(file)
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(ValueError, match=f"cannot read the image .*{name}"):
        read_dataset(tmp_path)


def test_an_empty_folder_and_a_missing_file_are_named(tmp_path):
    with pytest.raises(ValueError, match="holds no PNG, JPEG or Parquet files"):
        read_dataset(tmp_path)
    with pytest.raises(ValueError, match=r"gone\.png: No such file"):
        read_dataset(tmp_path / "gone.png")


def test_a_residual_map_is_drawn_in_red_beside_its_image(tmp_path):
    residuals = np.zeros((4, 4))
    residuals[0, 3] = 1
    write_residual_map(tmp_path / "map.png", np.ones((4, 4, 1)), residuals)
    with Image.open(tmp_path / "map.png") as picture:
        pixels = np.asarray(picture)
    assert pixels[[0, 0, -1], [0, -1, -1]].tolist() == [[255] * 3, [255, 26, 0], [128] * 3]

import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from mvad_jax import DataWarning
from mvad_jax.data.encoders.images import ImageEncoder
from mvad_jax.data.files.images import write_residual_map
from mvad_jax.data.opening import read_dataset
from mvad_jax.data.rows import open_rows

THERMAL = np.arange(7700, 7724, dtype=np.uint16).reshape(4, 6)


def plain(mode, colour, size=(6, 4)):
    return Image.new(mode, size, colour)


def test_a_mixed_folder_takes_the_commonest_size_and_keeps_colour(tmp_path):
    (tmp_path / "night").mkdir()
    plain("L", 90).save(tmp_path / "a.png")
    plain("RGB", (200, 0, 0), (50, 70)).save(tmp_path / "b.JPG")
    plain("RGBA", (0, 0, 0, 0)).save(tmp_path / "c.png")
    plain("LA", (0, 128)).save(tmp_path / "d.png")
    plain("L", 100).save(tmp_path / "e.bmp")
    plain("P", 0).save(tmp_path / "f.png", transparency=0)
    plain("CMYK", (255, 0, 0, 0)).save(tmp_path / "g.jpeg")
    plain("1", 1).save(tmp_path / "night" / "h.png")
    (tmp_path / "notes.txt").write_text("not an image")
    (tmp_path / "._a.png").write_text("a resource fork")

    with pytest.warns(DataWarning, match=r"skipped.*: \S*notes.txt$"):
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


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png", "photo.tif", "photo.webp"])
def test_exif_rotation_is_undone(tmp_path, name):
    upright = np.zeros((32, 16), np.uint8)
    upright[:8, :8] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # Turn a quarter clockwise to view.
    Image.fromarray(np.rot90(upright)).save(tmp_path / name, exif=exif, lossless=True)
    np.testing.assert_allclose(read_dataset(tmp_path / name).inputs[0, ..., 0], upright, atol=8)


@pytest.mark.parametrize("ending", ["bmp", "tif", "TIFF", "webp", "gif", "pgm"])
def test_other_formats_give_their_exact_pixels(tmp_path, ending):
    pixels = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10
    Image.fromarray(pixels).save(tmp_path / f"a.{ending}", lossless=True)
    np.testing.assert_array_equal(read_dataset(tmp_path).inputs, [pixels[..., None]])


@pytest.mark.parametrize(
    ("name", "pixels", "kind"),
    [
        ("a.png", THERMAL, np.uint16),
        ("a.pgm", THERMAL, np.uint16),
        ("a.tif", THERMAL, np.uint16),
        ("a.tif", THERMAL.astype(">u2"), np.uint16),
        ("a.tif", 70_000 - 20 * THERMAL.astype(np.int32), np.float32),
        ("a.tif", THERMAL / np.float32(-7), np.float32),
    ],
)
def test_deep_frames_keep_their_values(tmp_path, name, pixels, kind):
    Image.fromarray(pixels).save(tmp_path / name)
    expected = pixels.astype(kind)[None, ..., None]
    np.testing.assert_array_equal(read_dataset(tmp_path).inputs, expected, strict=True)
    np.testing.assert_allclose(read_dataset(tmp_path, (1, 1)).inputs, pixels.mean(), rtol=1e-4)


def deep_png(pixels):
    """Pillow writes no 16-bit colour."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBB3x", width, height, 16, {2: 4, 3: 2, 4: 6}[channels])
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    chunks = b"IHDR" + header, b"IDAT" + rows, b"IEND"
    sealed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(sealed)


@pytest.mark.parametrize(("colours", "alpha"), [(3, False), (3, True), (1, True)])
def test_sixteen_bits_of_colour_are_kept(tmp_path, colours, alpha):
    pixels = np.dstack([THERMAL + 1000 * at for at in range(colours)])
    opacity = np.where(THERMAL == 7700, 0, 65535)
    (tmp_path / "a.png").write_bytes(deep_png(np.dstack([pixels, opacity]) if alpha else pixels))
    pixels[0, 0] = 65535 if alpha else pixels[0, 0]
    np.testing.assert_array_equal(read_dataset(tmp_path).inputs[0], pixels, strict=True)


def test_a_dead_pixel_does_not_spread_when_a_frame_shrinks(tmp_path):
    frame = np.full((8, 8), 21.5, np.float32)
    frame[3, 3] = np.nan
    Image.fromarray(frame).save(tmp_path / "a.tif")
    assert np.isnan(read_dataset(tmp_path).inputs).sum() == 1
    np.testing.assert_allclose(read_dataset(tmp_path, (2, 2)).inputs, 21.5, rtol=1e-6)


def read_by(encoder, path):
    return open_rows(path, encoder.read, encoder.file_shape).source


def test_a_file_reads_the_same_beside_files_of_another_depth_or_alone(tmp_path):
    plain("L", 100).save(tmp_path / "a.png")
    plain("I;16", 7700).save(tmp_path / "b.png")
    with pytest.warns(DataWarning, match=r"a\.png are scaled up"):
        both = read_dataset(tmp_path).inputs
    assert both[:, 0, 0, 0].tolist() == [25700, 7700]
    alone = [read_by(ImageEncoder.fit(both), tmp_path / name)[0] for name in ("a.png", "b.png")]
    np.testing.assert_array_equal(alone, both)
    plain("F", 0.5).save(tmp_path / "c.tif")
    with pytest.raises(ValueError, match=r"c\.tif holds measurements and .*png"):
        read_dataset(tmp_path)


def test_a_model_of_bytes_reads_the_high_bytes_of_deep_files(tmp_path):
    deep = np.random.default_rng(0).integers(0, 2**16, (8, 12), np.uint16)
    Image.fromarray(deep).save(tmp_path / "deep.png")
    Image.fromarray((deep >> 8).astype(np.uint8)).save(tmp_path / "bytes.png")
    expected = read_dataset(tmp_path / "bytes.png", (4, 6)).inputs
    encoder = ImageEncoder.fit(expected)
    np.testing.assert_array_equal(read_by(encoder, tmp_path / "deep.png"), expected)
    read_first = read_dataset(tmp_path / "deep.png", (4, 6))
    np.testing.assert_allclose(encoder.read(read_first), expected, atol=1)


def test_each_page_of_a_tiff_is_an_image_and_an_animation_is_mentioned(tmp_path):
    first, *others = (plain("L", level) for level in (10, 20, 30))
    for name in ("a.gif", "b.tif"):
        first.save(tmp_path / name, save_all=True, append_images=others)
    with pytest.warns(DataWarning, match=r"first frame .*a\.gif"):
        dataset = read_dataset(tmp_path)
    assert dataset.inputs[:, 0, 0, 0].tolist() == [10, 10, 20, 30]
    assert dataset.columns["file"][-1] == f"{tmp_path / 'b.tif'}[2]"


def test_linked_folders_are_read_once_and_no_link_leads_up(tmp_path):
    root = tmp_path / "root"
    for folder in (root / "monday", tmp_path / "elsewhere"):
        folder.mkdir(parents=True)
        plain("L", 0).save(folder / "a.png")
    links = {"latest": "monday", "tuesday": "../elsewhere", "self": ".", "up": "..", "gone": "no"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    with pytest.warns(DataWarning, match=r"skipped.*gone, \S*up$"):
        assert read_dataset(root).columns["folder"].tolist() == ["monday", "tuesday"]


def test_large_files_shrink_unless_a_shape_is_asked_for(tmp_path):
    plain("RGB", (0, 0, 200), (640, 480)).save(tmp_path / "a.jpg")
    assert read_dataset(tmp_path).inputs.shape == (1, 48, 64, 3)
    assert read_dataset([tmp_path / "a.jpg"] * 2, (100, 90)).inputs.shape == (2, 100, 90, 3)
    with pytest.warns(DataWarning, match=r"colour is ignored in .*a\.jpg"):
        assert read_dataset(tmp_path, (5, 5, 1)).inputs.shape == (1, 5, 5, 1)
    with pytest.raises(ValueError, match=r"shape \(5, 5, 2\)"):
        read_dataset(tmp_path, (5, 5, 2))


@pytest.mark.parametrize("name", ["bad.png", "bad.jpg", "bad.bmp", "bad.tif", "bad.webp"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("kept", [0, 0.02, 0.7])
def test_an_unreadable_image_is_named(tmp_path, name, kept):
    plain("L", 0).save(tmp_path / "a.png")
    file = tmp_path / name
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 40), np.uint8)).save(file)
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(ValueError, match=f"cannot read the image .*{name}"):
        read_dataset(tmp_path)


def test_an_empty_folder_and_a_missing_file_are_named(tmp_path):
    with pytest.raises(ValueError, match="holds no images"):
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

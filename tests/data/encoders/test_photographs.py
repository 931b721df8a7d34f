"""The grid of patches, and the regions that blame gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import mvad_jax as mv
from mvad_jax.data.encoders.photographs import grid_for
from mvad_jax.data.encoders.regions import Region, regions_of


@pytest.mark.parametrize(
    ("size", "patches", "grid"),
    [
        ((3000, 4000), None, (24, 32)),
        ((1250, 500), None, (45, 18)),
        ((60, 6000), None, (2, 200)),
        ((300, 300), 1024, (32, 32)),
    ],
)
def test_the_grid_keeps_the_proportions(size, patches, grid):
    assert grid_for(size, 14, patches) == grid


def test_regions_are_boxes_in_the_photographs_own_pixels():
    blame = np.zeros((4, 10))
    blame[0, 8:], blame[3, :4], blame[1, 7] = (0.2, 0.1), 0.15, 0.01
    regions, shares = regions_of(blame, np.array([400, 2000]), 2)
    first, second = (1600, 0, 2000, 100, "upper right"), (0, 300, 800, 400, "lower left")
    assert regions == [Region(*first), Region(*second)]
    assert_allclose(shares, [0.3, 0.3])


def test_a_folder_beyond_the_budget_is_read_in_blocks_of_one_shape(tmp_path):
    for at in range(6):
        Image.new("RGB", (90, 60), (40 * at, 0, 0)).save(tmp_path / f"{at}.png")
    stream = mv.stream(tmp_path, memory=1e5)
    blocks = [block.inputs for _, block in stream.blocks()]
    assert (stream.fits, len(blocks)) == (False, 6)
    assert_allclose(np.concatenate(blocks), mv.read_dataset(tmp_path).inputs)
    assert stream.column("file").to_pylist()[5] == stream.place(5) == str(tmp_path / "5.png")

"""The backbone's forward pass and its weights. against_reference.py has the real ones."""

import hashlib

import huggingface_hub.constants
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import save_file

from mvad_jax.networks import load_dinov2, pretrained

# What transformers' Dinov2Model gives: the first numbers of the tokens 0, 1, 10 and 21.
REFERENCE = [
    [-1.2646, 2.7049, 0.4539],
    [0.8029, 0.7207, 0.8269],
    [1.6478, -0.3009, -0.2065],
    [2.1597, 0.1948, -0.0214],
]


def test_a_tiny_backbone_equals_the_reference_on_a_grid_that_shrinks_and_grows(tiny_backbone):
    module, variables = load_dinov2(tiny_backbone.parent)
    image = np.arange(6 * 14 * 3, dtype=np.float32).reshape(6, 14, 3) * 37 % 251 / 250
    whole, patches = jax.device_get(jax.jit(module.apply)(variables, image))
    assert (module.blocks, patches.shape) == ((1, 2), (3, 7, 2, 16))
    found = np.stack([whole, patches[0, 0], patches[1, 2], patches[2, 6]])[:, -1, :3]
    assert_allclose(found, REFERENCE, atol=2e-4)


def test_only_the_blocks_in_use_are_kept():
    assert "block_1" not in load_dinov2(blocks=[1])[1]["params"]
    with pytest.raises(ValueError, match=r"has the blocks 1 to 2, not \(9,\)"):
        load_dinov2(blocks=[9])


def test_another_file_is_an_error_that_names_it(tmp_path):
    (tmp_path / "page.html").write_text("<html>Not found</html>")
    save_file({"weight": np.zeros(3)}, tmp_path / "other.safetensors")
    for name in ("page.html", "other.safetensors", "absent"):
        with pytest.raises(ValueError, match=name):
            load_dinov2(tmp_path / name)


def test_what_is_fetched_must_have_the_right_hash(monkeypatch, tiny_backbone):
    monkeypatch.delenv("MVAD_BACKBONE")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: tiny_backbone)
    with pytest.raises(OSError, match=r"model\.safetensors is damaged"):
        load_dinov2()
    digest = hashlib.sha256(tiny_backbone.read_bytes()).hexdigest()
    monkeypatch.setattr(pretrained, "_SHA256", digest)
    assert load_dinov2()[0].width == 16


def test_offline_the_error_says_how_to_supply_the_file(monkeypatch, tmp_path):
    monkeypatch.delenv("MVAD_BACKBONE")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(OSError, match=r"Copy https://.*model\.safetensors.*MVAD_BACKBONE"):
        load_dinov2()

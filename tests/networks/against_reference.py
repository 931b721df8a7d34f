"""Our forward pass against Hugging Face's. It fetches DINOv2-small, so `.ci/backbone` runs it."""

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.datasets import load_sample_image
from transformers import Dinov2Model

import mvad_jax as mv
from mvad_jax.networks import load_dinov2, pretrained

TOLERANCE = 2e-3
"""For each number of a token. They reach about 50, and rounding moves them by up to 8e-4."""


@pytest.fixture(autouse=True)
def real_weights(monkeypatch):
    monkeypatch.delenv(pretrained.WEIGHTS_VARIABLE)


@pytest.mark.parametrize(("height", "width"), [(224, 224), (56, 896), (518, 518)])
def test_tokens_equal_the_reference(height, width):
    pixels = np.asarray(Image.fromarray(load_sample_image("china.jpg")).resize((width, height)))
    image = (pixels / 255).astype(np.float32)
    module, variables = load_dinov2()
    with jax.default_matmul_precision("highest"):
        whole, patches = jax.jit(module.apply)(variables, image)
    ours = np.concatenate([whole[None], patches.reshape(-1, *whole.shape)])

    theirs = Dinov2Model.from_pretrained(pretrained.REPOSITORY, revision=pretrained.REVISION).eval()
    standard = (image - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        batch = torch.tensor(standard, dtype=torch.float32).permute(2, 0, 1)[None]
        states = theirs(batch, output_hidden_states=True).hidden_states
        wanted = torch.stack([theirs.layernorm(states[block][0]) for block in (3, 9, 12)], 1)
    print(f"largest difference: {np.abs(ours - wanted.numpy()).max():.1e}")
    assert_allclose(ours, wanted, rtol=0, atol=TOLERANCE)


def test_the_default_finds_a_scratch_among_crops_of_a_photograph():
    rng, scene = np.random.default_rng(0), load_sample_image("china.jpg")
    corners = rng.integers(0, 60, (13, 2)) + np.array([120, 80])
    crops = np.stack([scene[top : top + 224, left : left + 224] for top, left in corners])
    crops[-1, np.arange(150, 190), np.arange(30, 70)] = 255
    crops[-1, np.arange(150, 190), np.arange(31, 71)] = 255
    detector = mv.AutoDetector().fit(crops)
    assert detector.decision_scores_.argmax() == 12
    (region,) = detector.explain(crops[-1:], top=1)["column"]
    assert region.place == "lower left"

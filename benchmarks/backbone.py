"""Our side of the timings of the backbone alone."""

from collections.abc import Callable

import numpy as np

from mvad_jax.data.encoders.photographs import PhotoEncoder, Photographs
from mvad_jax.methods.patches.backbone import Architecture, Backbone
from mvad_jax.networks import VisionTransformer, initialize


def photographs(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(count, 224, 224, 3), dtype=np.uint8)


def untrained(blocks: int) -> Backbone:
    """It costs what DINOv2-small does, and needs no network."""
    module = VisionTransformer(blocks=(blocks,))
    variables = initialize(np.random.default_rng(0), module, np.zeros((14, 14, 3), np.float32))
    return Backbone(Architecture.of(module), variables)


def through_backbone(backbone: Backbone, pixels: np.ndarray) -> Callable[[], object]:
    """From bytes on the host to tokens on the host, by the path that a detector takes."""
    photos = Photographs(pixels)
    encoder = PhotoEncoder.fit(photos, backbone, patches=256, progress=False)
    return lambda: [*encoder.map(lambda batch: backbone.tokens(batch)[1], photos)]

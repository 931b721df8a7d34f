"""A tiny backbone in the layout of DINOv2's file, and photographs of a made-up part."""

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

WIDTH, BLOCKS, PATCH_SIDE, LEARNT_SIDE = 16, 2, 2, 5


def tiny_tensors():
    """They depend on no random generator."""
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.mask_token": (1, WIDTH),
        "embeddings.position_embeddings": (1, LEARNT_SIDE**2 + 1, WIDTH),
    }
    layers = {"embeddings.patch_embeddings.projection": (WIDTH, 3, PATCH_SIDE, PATCH_SIDE)}
    layers["layernorm"] = (WIDTH,)
    for block in (f"encoder.layer.{at}" for at in range(BLOCKS)):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}.attention.{part}"] = WIDTH, WIDTH
        layers |= {f"{block}.mlp.fc1": (4 * WIDTH, WIDTH), f"{block}.mlp.fc2": (WIDTH, 4 * WIDTH)}
        layers |= {f"{block}.norm{at}": (WIDTH,) for at in (1, 2)}
        shapes |= {f"{block}.layer_scale{at}.lambda1": (WIDTH,) for at in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}

    def values(at, name):
        scattered = np.sin((np.arange(np.prod(shapes[name])) + 100.0 * at) ** 2) / 3
        gain = "norm" in name and name.endswith("weight")
        return (scattered + gain).reshape(shapes[name]).astype(np.float32)

    return {name: values(at, name) for at, name in enumerate(sorted(shapes))}


def write_tiny_backbone(folder):
    save_file(tiny_tensors(), folder / "model.safetensors")
    return folder / "model.safetensors"


def part(rng, flaw=None, size=(72, 144)):
    """A grey gradient with some grain. A `flaw` is the top and left of a bright red blot."""
    shade = np.linspace(60, 120, size[1])[None, :, None] + rng.normal(0, 4, (*size, 1))
    pixels = shade.repeat(3, 2).astype(np.uint8)
    if flaw is not None:
        pixels[flaw[0] : flaw[0] + 12, flaw[1] : flaw[1] + 12] = 250, 30, 30
    return pixels


def write_parts(folder, good=36, flaws=((12, 108), (48, 12), (24, 60), (48, 120))):
    """Into the subfolders good and flawed, where the names begin again."""
    rng = np.random.default_rng(0)
    for name, own in {"good": [None] * good, "flawed": flaws}.items():
        (folder / name).mkdir(parents=True)
        for at, flaw in enumerate(own):
            Image.fromarray(part(rng, flaw)).save(folder / name / f"{at:02}.png")
    return folder

"""DINOv2's published weights, as the variables of a `VisionTransformer`."""

import hashlib
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax
import numpy as np
from jaxtyping import PyTree

from mvad_jax.networks.transformer import VisionTransformer

REPOSITORY, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_FILE = "model.safetensors"
_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_HEAD_WIDTH = 64
_USUAL_DEPTHS = (0.25, 0.75, 1)

WEIGHTS_VARIABLE = "MVAD_BACKBONE"


def load_dinov2(
    path: str | os.PathLike[str] | None = None, blocks: Sequence[int] | None = None
) -> tuple[VisionTransformer, PyTree]:
    """The module and its variables, to be read after these `blocks`, which count from 1.

    Unset, they are a quarter, three quarters and all of the way through: 3, 9 and 12 of twelve.

    `path` is a safetensors file of DINOv2 small, base or large as Hugging Face publishes them, or
    the folder that holds it. Unset, it is the environment's MVAD_BACKBONE, or else DINOv2-small
    (88 MB), which is fetched into Hugging Face's cache on first use.
    """
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    file = Path(path or os.environ.get(WEIGHTS_VARIABLE) or _fetched()).expanduser()
    file = file / _FILE if file.is_dir() else file
    if not file.is_file():
        raise ValueError(f"there is no file {file} with the backbone's weights")
    try:
        return _converted(load_file(file), blocks)
    except (SafetensorError, KeyError, TypeError) as error:
        raise ValueError(f"{file} is not a safetensors file of DINOv2 ({error!r})") from None


def _fetched() -> Path:
    import huggingface_hub

    try:
        file = Path(huggingface_hub.hf_hub_download(REPOSITORY, _FILE, revision=REVISION))
    except Exception as error:  # Its HTTP library, and so its errors, change between versions.
        raise OSError(
            f"photographs need DINOv2-small, which could not be fetched ({type(error).__name__}). "
            f"Copy https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{_FILE} (88 MB) to this "
            f"machine, and name it in the setting backbone or in {WEIGHTS_VARIABLE}"
        ) from error
    with file.open("rb") as contents:
        if hashlib.file_digest(contents, "sha256").hexdigest() != _SHA256:
            raise OSError(
                f"{file.resolve()} is damaged: its hash is not that of DINOv2-small. "
                "Delete it, and it will be fetched again"
            )
    return file


def _converted(
    tensors: Mapping[str, np.ndarray], blocks: Sequence[int] | None
) -> tuple[VisionTransformer, PyTree]:
    def dense(*names: str) -> PyTree:
        kernel, bias = (
            np.concatenate([tensors[f"{name}.{part}"] for name in names])
            for part in ("weight", "bias")
        )
        return {"kernel": np.moveaxis(kernel, 1, -1).reshape(len(bias), -1).T, "bias": bias}

    def norm(name: str) -> PyTree:
        return {"scale": tensors[f"{name}.weight"], "bias": tensors[f"{name}.bias"]}

    def block(name: str) -> PyTree:
        return {
            "attention_norm": norm(f"{name}.norm1"),
            "attend": dense(
                *(f"{name}.attention.attention.{p}" for p in ("query", "key", "value"))
            ),
            "merge": dense(f"{name}.attention.output.dense"),
            "attention_scale": tensors[f"{name}.layer_scale1.lambda1"],
            "mlp_norm": norm(f"{name}.norm2"),
            "widen": dense(f"{name}.mlp.fc1"),
            "narrow": dense(f"{name}.mlp.fc2"),
            "mlp_scale": tensors[f"{name}.layer_scale2.lambda1"],
        }

    if "embeddings.register_tokens" in tensors:
        raise TypeError("register tokens are not supported")
    projection = "embeddings.patch_embeddings.projection"
    width, _, patch_side, _ = tensors[f"{projection}.weight"].shape
    (positions,) = tensors["embeddings.position_embeddings"]
    learnt_side = math.isqrt(len(positions) - 1)
    depth = sum(name.endswith(".norm1.weight") for name in tensors)
    blocks = tuple(sorted({*(blocks or (math.ceil(depth * share) for share in _USUAL_DEPTHS))}))
    if not 1 <= blocks[0] <= blocks[-1] <= depth:
        raise ValueError(f"the backbone has the blocks 1 to {depth}, not {blocks}")
    params = {
        "embedding": dense(projection),
        "positions": positions[1:].reshape(learnt_side, learnt_side, width),
        "class_token": tensors["embeddings.cls_token"][0] + positions[:1],
        "norm": norm("layernorm"),
    } | {f"block_{at}": block(f"encoder.layer.{at}") for at in range(blocks[-1])}
    module = VisionTransformer(width, max(width // _HEAD_WIDTH, 1), blocks, patch_side, learnt_side)
    return module, {"params": jax.tree.map(lambda x: np.ascontiguousarray(x, np.float32), params)}

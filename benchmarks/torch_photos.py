"""The peers for photographs in PyTorch. Their weights are random, which costs the same."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

PATCHES, FEATURES, CORESET_SHARE = 32 * 32, 512 + 1024, 0.1


class Block(nn.Module):
    """One of DINOv2's, with PyTorch's fused attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.scales = heads, nn.Parameter(torch.full((2, width), 0.1))
        self.attend = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        parts = self.attend(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)
        tokens = tokens + self.scales[0] * self.merge(attended)
        return tokens + self.scales[1] * self.mlp(tokens)


class Transformer(nn.Module):
    """DINOv2-small's arithmetic, but for the stretching of its position embeddings."""

    def __init__(self, blocks: int = 12, device: str = "cpu") -> None:
        super().__init__()
        self.embedding = nn.Conv2d(3, 384, 14, 14)
        self.blocks = nn.Sequential(*(Block(384, 6) for _ in range(blocks)), nn.LayerNorm(384))
        self.device = device
        self.to(device).eval()

    @torch.inference_mode()
    def tokens(self, pixels: np.ndarray, batch_size: int) -> list[torch.Tensor]:
        found = []
        for batch in torch.from_numpy(pixels).split(batch_size):
            images = batch.to(self.device).permute(0, 3, 1, 2) / 255
            patches = self.embedding(images).flatten(2).mT
            found.append(self.blocks(functional.pad(patches, (0, 0, 1, 0))).cpu())
        return found


class Bottleneck(nn.Module):
    """One of WideResNet-50's."""

    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.path = nn.Sequential(
            *(_convolution(before, after // 2, 1), nn.ReLU(inplace=True)),
            *(_convolution(after // 2, after // 2, 3, stride), nn.ReLU(inplace=True)),
            _convolution(after // 2, after, 1),
        )
        self.shortcut = nn.Identity() if before == after else _convolution(before, after, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.path(x) + self.shortcut(x)).relu_()


class PatchCore(nn.Module):
    """The steps of Roth et al. (2022), with layers 2 and 3 of WideResNet-50 at 256 pixels."""

    def __init__(self) -> None:
        super().__init__()
        stem = _convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)
        self.second = nn.Sequential(*stem, _layer(64, 256, 3, 1), _layer(256, 512, 4, 2))
        self.third = _layer(512, 1024, 6, 2)
        self.eval()

    @torch.inference_mode()
    def features(self, files: Sequence[Path]) -> torch.Tensor:
        """As `(images, PATCHES, FEATURES)`."""
        images = np.stack([Image.open(file).convert("RGB").resize((256, 256)) for file in files])
        second = self.second(torch.from_numpy(images).permute(0, 3, 1, 2) / 255)
        second, third = (functional.avg_pool2d(x, 3, 1, 1) for x in (second, self.third(second)))
        third = functional.interpolate(third, second.shape[2:], mode="bilinear")
        return torch.cat([second, third], 1).flatten(2).mT


def projected_width(patches: int) -> int:
    """Of the space in which the coreset is chosen: Johnson and Lindenstrauss's bound at 0.9."""
    return int(4 * math.log(patches) / (0.9**2 / 2 - 0.9**3 / 3))


def greedy_steps(projected: torch.Tensor, steps: int) -> None:
    """Each takes the patch farthest from those taken, by one product of a matrix and a vector."""
    lengths, taken = projected.square().sum(1), 0
    nearest = torch.full_like(lengths, math.inf)
    for _ in range(steps):
        squares = torch.addmv(lengths + lengths[taken], projected, projected[taken], alpha=-2)
        taken = int(torch.minimum(nearest, squares, out=nearest).argmax())


def search(features: torch.Tensor, memory: torch.Tensor) -> list[float]:
    lengths = memory.square().sum(1)
    found = (
        torch.addmm(lengths, x, memory.T, alpha=-2).amin(1) + x.square().sum(1) for x in features
    )
    return [float(squares.max()) for squares in found]


def _convolution(before: int, after: int, side: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(before, after, side, stride, side // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after))


def _layer(before: int, after: int, blocks: int, stride: int) -> nn.Module:
    others = (Bottleneck(after, after, 1) for _ in range(blocks - 1))
    return nn.Sequential(Bottleneck(before, after, stride), *others)

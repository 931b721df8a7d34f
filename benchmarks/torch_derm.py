"""DERM in PyTorch, as fast as we can make it: the peer for ensembles and sweeps."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import torch

HIDDEN = (64, 32)
BATCH = 128
DROPOUT, JITTER = 0.4, 0.15


class TorchDERM:
    """A fit for each of `floors`, each of `members` autoencoders, in one batched product a layer.

    Each fit shuffles the rows in its own way. With `noisy`, inputs are damaged as ours are. On a
    GPU, each whole step is replayed as one CUDA graph. The loss may also be `compiled`.
    """

    def __init__(
        self,
        x: np.ndarray,
        members: int,
        floors: Sequence[float] = (0.0,),
        noisy: bool = False,
        hidden: Sequence[int] = HIDDEN,
        device: str = "cpu",
        compiled: bool = False,
    ) -> None:
        self.x, self.members, self.noisy = torch.from_numpy(x).to(device), members, noisy
        self.floors = torch.tensor(floors, device=device)[:, None]
        widths, count = [x.shape[1], *hidden, *hidden[-2::-1], x.shape[1]], members * len(floors)
        self.layers = [
            (
                torch.randn(count, inputs, outputs, device=device) * inputs**-0.5,
                torch.zeros(count, 1, outputs, device=device),
            )
            for inputs, outputs in itertools.pairwise(widths)
        ]
        weights = [weight.requires_grad_() for layer in self.layers for weight in layer]
        self.adam = torch.optim.Adam(weights, fused=True, capturable=self.x.is_cuda)
        self.loss = self._loss
        if compiled:
            # After eight shapes of one function, PyTorch would silently stop compiling it.
            torch.compiler.reset()
            self.loss = torch.compile(self._loss, fullgraph=True, dynamic=False)
        self.step = self._recorded_step() if self.x.is_cuda else self._step

    def fit(self, epochs: int) -> torch.Tensor:
        """Train, and return each fit's scores of all rows."""
        for _ in range(epochs):
            order = self._shuffles()
            order = torch.cat([order, order[:, : -len(self.x) % BATCH]], 1)
            for rows in order.split(BATCH, 1):
                self.step(rows)
        with torch.inference_mode():
            blocks = self.x.expand(len(self.floors), -1, -1).split(512, 1)
            return torch.cat([self._row_losses(rows, rows) for rows in blocks], 1).cpu()

    def _shuffles(self) -> torch.Tensor:
        if self.x.is_cuda:  # A call for each fit would leave the GPU idle.
            return torch.rand(len(self.floors), len(self.x), device=self.x.device).argsort(1)
        return torch.stack([torch.randperm(len(self.x)) for _ in self.floors])

    def _row_losses(self, inputs: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        hidden = inputs[:, None].expand(-1, self.members, -1, -1).flatten(0, 1)
        for kernel, bias in self.layers[:-1]:
            hidden = bias.baddbmm(hidden, kernel).relu_()
        kernel, bias = self.layers[-1]
        restored = bias.baddbmm(hidden, kernel).unflatten(0, (-1, self.members))
        return (restored - rows[:, None]).square().sum((1, 3))

    def _loss(self, rows: torch.Tensor) -> torch.Tensor:
        inputs = rows
        if self.noisy:
            dice = torch.rand_like(rows)
            slope = 2 * 3**0.5 * JITTER / (1 - DROPOUT)
            inputs = (dice - (1 + DROPOUT) / 2).mul_(slope).add_(rows).mul_(dice > DROPOUT)
        return (self._row_losses(inputs, rows) + self.floors).log().mean(1).sum()

    def _step(self, rows: torch.Tensor) -> None:
        self.adam.zero_grad()
        self.loss(self.x[rows]).backward()
        self.adam.step()

    def _recorded_step(self) -> Callable[[torch.Tensor], None]:
        slot, side = self._shuffles()[:, :BATCH].contiguous(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        # Adam's state, cuBLAS's workspace and compiled code must exist before recording begins.
        with torch.cuda.stream(side):
            for _ in range(3):
                self._step(slot)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        self.adam.zero_grad()  # The gradients are then made anew, in the graph's own memory.
        with torch.cuda.graph(graph):
            self._step(slot)

        def replay(rows: torch.Tensor) -> None:
            slot.copy_(rows)
            graph.replay()

        return replay

"""DERM in PyTorch, as fast as we can make it: the peer for ensembles and sweeps."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import torch

HIDDEN = (64, 32)


class TorchDERM:
    """A fit for each of `floors`, each of `members` autoencoders, in one batched product a layer.

    It does less than ours: it adds no input noise, and all fits share their batches. `mode` is
    "eager", "compile" or, on a GPU, "graph", which replays each whole step as one CUDA graph.
    """

    def __init__(
        self,
        x: np.ndarray,
        members: int,
        floors: Sequence[float] = (0.0,),
        batch_size: int = 128,
        device: str = "cpu",
        mode: str = "eager",
    ) -> None:
        self.x, self.batch_size = torch.from_numpy(x).to(device), batch_size
        self.floors = torch.tensor(floors, device=device)[:, None]
        widths, count = [x.shape[1], *HIDDEN, *HIDDEN[-2::-1], x.shape[1]], members * len(floors)
        self.layers = [
            (
                torch.randn(count, inputs, outputs, device=device) * inputs**-0.5,
                torch.zeros(count, 1, outputs, device=device),
            )
            for inputs, outputs in itertools.pairwise(widths)
        ]
        weights = [weight.requires_grad_() for layer in self.layers for weight in layer]
        self.adam = torch.optim.Adam(weights, fused=True, capturable=mode == "graph")
        self.loss = self._loss if mode == "eager" else torch.compile(self._loss)
        self.step = self._recorded_step() if mode == "graph" else self._step

    def fit(self, epochs: int) -> torch.Tensor:
        """Train, and return each fit's scores of all rows."""
        for _ in range(epochs):
            order = torch.randperm(len(self.x), device=self.x.device)
            order = torch.cat([order, order[: -len(order) % self.batch_size]])
            for rows in self.x[order].split(self.batch_size):
                self.step(rows)
        with torch.inference_mode():
            return torch.cat([self._row_losses(rows) for rows in self.x.split(512)], 1).cpu()

    def _row_losses(self, rows: torch.Tensor) -> torch.Tensor:
        hidden = rows.expand(len(self.layers[0][0]), *rows.shape)
        for kernel, bias in self.layers[:-1]:
            hidden = bias.baddbmm(hidden, kernel).relu_()
        kernel, bias = self.layers[-1]
        errors = (bias.baddbmm(hidden, kernel) - rows).square()
        return errors.view(len(self.floors), -1, *rows.shape).sum((1, 3))

    def _loss(self, rows: torch.Tensor) -> torch.Tensor:
        return (self._row_losses(rows) + self.floors).log().mean(1).sum()

    def _step(self, rows: torch.Tensor) -> None:
        self.adam.zero_grad()
        self.loss(rows).backward()
        self.adam.step()

    def _recorded_step(self) -> Callable[[torch.Tensor], None]:
        slot, side = self.x[: self.batch_size].clone(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):  # Recording needs a few steps on another stream first.
            for _ in range(3):
                self._step(slot)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        self.adam.zero_grad()
        with torch.cuda.graph(graph):
            self._step(slot)

        def replay(rows: torch.Tensor) -> None:
            slot.copy_(rows)
            graph.replay()

        return replay

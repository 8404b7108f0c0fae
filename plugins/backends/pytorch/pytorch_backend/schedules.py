"""The groups' learning rates, worked out where the optimizers read them."""

import math

import torch
from torch import Tensor

LINEAR, COSINE = 1, 2


class Schedules:
    def __init__(self, texts: list[str], device: torch.device) -> None:
        """Each text has the numbers of a bh_schedule."""
        rows = [[float(word) for word in text.split()] for text in texts]
        self.fields = torch.tensor(rows, dtype=torch.float64, device=device).T
        self.step = torch.zeros((), dtype=torch.float64, device=device)
        self.learning_rate = torch.zeros_like(self.step)

    def advance(self) -> Tensor:
        """Gives this step's rates."""
        decay, warmup, length, stride, period, start, end, gain = self.fields
        t = self.step % period
        done = ((t - t % stride - warmup) / (length - warmup)).clamp(0, 1)
        fallen = torch.where(
            decay == COSINE, (1 - torch.cos(math.pi * done)) / 2, done * (decay == LINEAR)
        )
        factor = torch.where(t < warmup, start + (1 - start) * t / warmup, 1 + (end - 1) * fallen)
        self.step += 1
        return self.learning_rate * gain * factor

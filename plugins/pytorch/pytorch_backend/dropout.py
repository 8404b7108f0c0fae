"""The rule of bench_host/dropout.hpp, in int64, which wraps as its unsigned numbers do."""

import torch
from torch import Tensor, nn


def signed(bits: int) -> int:
    return bits - (bits >> 63 << 64)


GOLDEN = signed(0x9E3779B97F4A7C15)
FIRST = signed(0xBF58476D1CE4E5B9)
SECOND = signed(0x94D049BB133111EB)


def shift(x: Tensor, count: int) -> Tensor:
    return (x >> count) & ((1 << 64 - count) - 1)


def mix(x: Tensor) -> Tensor:
    x = (x ^ shift(x, 30)) * FIRST
    x = (x ^ shift(x, 27)) * SECOND
    return x ^ shift(x, 31)


def sample_keys(seed: int, positions: Tensor) -> Tensor:
    """All of a mask that depends on its sample alone, which can be worked out before the step."""
    start = mix(torch.full_like(positions, seed) + GOLDEN)
    return mix(mix(start + (positions + 1) * GOLDEN) + GOLDEN)


class Dropout(nn.Module):
    """Drops the elements that every other backend drops, so that the step can be verified."""

    def __init__(self, p: float, shape: list[int], column: int) -> None:
        super().__init__()
        _, channels, height, width = shape
        counters = torch.arange(1, height * width * channels + 1).view(height, width, channels)
        self.register_buffer("offsets", counters.permute(2, 0, 1).flatten() * GOLDEN)
        self.threshold = int(p * 2**53)
        self.gain = 1 / (1 - p)
        self.column = column

    def forward(self, x: Tensor, keys: Tensor) -> Tensor:
        if not self.training:
            return x
        keeps = shift(mix(keys[:, self.column, None] + self.offsets), 11) >= self.threshold
        return torch.where(keeps.view(x.shape), x * self.gain, 0)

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


class Masks:
    """Which elements each dropout layer keeps: those that it keeps in every other backend."""

    def __init__(self, layers: list[tuple[int, float, list[int]]], device: torch.device) -> None:
        """Each layer is its seed, its p and its input's shape."""
        self.seeds = [seed for seed, _, _ in layers]
        self.sizes = [c * h * w for _, _, (_, c, h, w) in layers]
        # The layers lie end to end, so that one chain of kernels serves them all.
        parts = [torch.zeros(3, 0, dtype=torch.int64)]
        for number, (_, p, (_, c, h, w)) in enumerate(layers):
            counters = torch.arange(1, h * w * c + 1).view(h, w, c).permute(2, 0, 1).flatten()
            constants = [torch.full_like(counters, value) for value in (number, int(p * 2**53))]
            parts.append(torch.stack([counters * GOLDEN, *constants]))
        self.offsets, self.owners, self.thresholds = torch.cat(parts, 1).to(device)

    def keys(self, positions: Tensor) -> list[Tensor]:
        """All of each mask that depends on its sample alone, and can be made before the step."""
        starts = (mix(torch.full_like(positions, seed) + GOLDEN) for seed in self.seeds)
        return [mix(mix(start + (positions + 1) * GOLDEN) + GOLDEN) for start in starts]

    def draw(self, keys: Tensor) -> tuple[Tensor, ...]:
        if not self.seeds:
            return ()
        bits = mix(keys.index_select(1, self.owners) + self.offsets)
        return tuple((shift(bits, 11) >= self.thresholds).split(self.sizes, 1))


class Dropout(nn.Module):
    def __init__(self, p: float, number: int) -> None:
        super().__init__()
        self.gain = 1 / (1 - p)
        self.number = number

    def forward(self, x: Tensor, masks: tuple[Tensor, ...]) -> Tensor:
        if not self.training:
            return x
        mask = masks[self.number]
        # What all samples share, such as a class token, takes the first one's mask.
        mask = mask if len(mask) == len(x) else mask[:1]
        return torch.where(mask.view(x.shape), x * self.gain, 0)

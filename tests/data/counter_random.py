"""The random numbers of bench_host/random.hpp, and the dropout masks that follow from them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def mix(x: Any) -> Any:
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def bits(key: int, count: int) -> Any:
    """The first `count` numbers of the stream `key`."""
    start = mix(np.array([key], np.uint64) + GOLDEN)
    return mix(start + np.arange(1, count + 1, dtype=np.uint64) * GOLDEN)


def signed(key: int, count: int) -> Tensor:
    return torch.from_numpy((bits(key, count) >> np.uint64(11)) * 2.0**-52 - 1)


def dropout(x: Tensor, p: float, seed: int) -> Tensor:
    """Of the first samples that are drawn; `x` has one row for each."""
    draws = torch.stack([signed(int(key), x.shape[1]) for key in bits(seed, len(x))])
    return x * ((draws + 1) / 2 >= p) / (1 - p)

"""The layers that torch.nn lacks. They keep their tables as buffers, so a step uploads nothing."""

import torch
from torch import Tensor, nn


class Operand(nn.Module):
    """A parameter or a constant that serves as an activation, such as a class token."""

    def __init__(self, value: Tensor, trained: bool) -> None:
        super().__init__()
        if trained:
            self.weight = nn.Parameter(value)
        else:
            self.register_buffer("weight", value)

    def forward(self) -> Tensor:
        return self.weight


class Gain(nn.Module):
    def __init__(self, factors: Tensor) -> None:
        super().__init__()
        self.register_buffer("factors", factors)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factors.to(x.dtype)


class Gather(nn.Module):
    def __init__(self, dim: int, indices: list[int]) -> None:
        super().__init__()
        self.dim = dim
        self.register_buffer("indices", torch.tensor(indices))

    def forward(self, x: Tensor) -> Tensor:
        return x.index_select(self.dim, self.indices)


class Lerp(nn.Module):
    """Linear interpolation along an image's height or width, at `places` from 0 to `last`."""

    def __init__(self, dim: int, places: list[float], last: int) -> None:
        super().__init__()
        self.below = Gather(dim, [int(place) for place in places])
        self.above = Gather(dim, [min(int(place) + 1, last) for place in places])
        shares = torch.tensor([place % 1 for place in places])
        self.register_buffer("shares", shares[:, None] if dim == 2 else shares)

    def forward(self, x: Tensor) -> Tensor:
        return torch.lerp(self.below(x), self.above(x), self.shares.to(x.dtype))

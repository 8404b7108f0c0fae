"""A function of some samples' tickets, as a CUDA graph."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")


class Replay(Generic[Result]):
    """Each call writes anew to the tensors in `result`."""

    def __init__(self, function: Callable[[Tensor], Result], tickets: Tensor) -> None:
        self._tickets = tickets.clone()
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                function(self._tickets)
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self.result = function(self._tickets)

    def __call__(self, tickets: Tensor) -> Result:
        self._tickets.copy_(tickets)
        self._graph.replay()
        return self.result

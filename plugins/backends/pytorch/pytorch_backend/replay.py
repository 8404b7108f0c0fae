"""A function of some samples' indices, as a CUDA graph."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")


class Replay(Generic[Result]):
    """Each call writes anew to the tensors in `result`."""

    def __init__(self, function: Callable[[Tensor], Result], indices: Tensor) -> None:
        self._indices = indices.clone()
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                function(self._indices)
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self.result = function(self._indices)

    def __call__(self, indices: Tensor) -> Result:
        self._indices.copy_(indices)
        self._graph.replay()
        return self.result

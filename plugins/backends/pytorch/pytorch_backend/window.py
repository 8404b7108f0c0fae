"""The memory that the plugin shares with this process. transfers.hpp says how it is used."""

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch
from torch import Tensor

Piece = tuple[int, int, int, int]  # A tensor, its first row, how many rows, and their offset.


def place_of(piece: Piece, rows: Tensor, values: Tensor) -> Tensor:
    """The piece's part of the window's `values`, in the shape of `rows`."""
    return values[piece[3] : piece[3] + rows.numel()].view(rows.shape)


class Window:
    """On a GPU, each request crosses the bus in one copy, and the GPU permutes and converts."""

    def __init__(self, file: int, size: int, device: torch.device) -> None:
        self._values = torch.frombuffer(mmap.mmap(file, size), dtype=torch.float32)
        os.close(file)
        self._device = device
        self._on_gpu = device.type == "cuda"
        if self._on_gpu:
            torch.cuda.cudart().cudaHostRegister(self._values.data_ptr(), size, 0)
            # Memory that cannot be pinned is only slower, but the next launch reports the error.
            with suppress(RuntimeError):
                torch.ones(1, device=device)

    @contextmanager
    def incoming(self, used: int) -> Iterator[Tensor]:
        yield self._values[:used].to(self._device)
        if self._on_gpu:
            torch.cuda.synchronize()

    @contextmanager
    def outgoing(self, used: int) -> Iterator[Tensor]:
        shared = self._values[:used]
        values = torch.empty_like(shared, device=self._device) if self._on_gpu else shared
        yield values
        if self._on_gpu:
            shared.copy_(values)

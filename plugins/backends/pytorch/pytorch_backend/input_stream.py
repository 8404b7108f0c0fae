"""Batches of a data set that is too large for the device, from the file that it is mapped from."""

import mmap
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor


class StreamedArray:
    def __init__(self, data: memoryview, dtype: str, shape: list[int]) -> None:
        """`shape` is one sample's."""
        self.mapping = data.obj
        self.samples = np.frombuffer(data, dtype).reshape(-1, *shape)

    def gather(self, indices: Tensor) -> Tensor:
        drawn = self.samples.take(indices.numpy(), 0)
        if isinstance(self.mapping, mmap.mmap):
            self.mapping.madvise(
                mmap.MADV_DONTNEED
            )  # Or this process would grow to the set's size.
        return torch.from_numpy(drawn)


class InputStream:
    """A thread reads the next part's samples, and copies them on a stream of its own."""

    def __init__(
        self, arrays: list[tuple[StreamedArray, Callable[[Tensor], None]]], device: torch.device
    ) -> None:
        """Each array comes with the function that stores its samples for a step."""
        self.arrays = arrays
        self.on_gpu = device.type == "cuda"
        self.device = torch.device("cuda", torch.cuda.current_device()) if self.on_gpu else device
        self.copies = torch.cuda.Stream() if self.on_gpu else None
        self.reader = ThreadPoolExecutor(1)
        self.expected: tuple[Tensor, Future[list[Tensor]]] | None = None
        self.waits: list[tuple[Any, Any]] = []

    def _fetch(self, indices: Tensor) -> list[Tensor]:
        drawn = [array.gather(indices) for array, _ in self.arrays]
        if self.copies is None:
            return drawn
        with torch.cuda.stream(self.copies):
            return [values.to(self.device) for values in drawn]  # It waits for the copy.

    def _now(self) -> Any:
        if not self.on_gpu:
            return time.perf_counter()
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def _stage(self, indices: Tensor, following: Tensor | None) -> None:
        if self.on_gpu and len(self.waits) > 1:
            self.waits[-2][1].synchronize()  # So that copies do not pile up on the device.
        idle = self._now()
        if self.expected and torch.equal(self.expected[0], indices):
            fetched = self.expected[1].result()
        else:
            fetched = self._fetch(indices)
        self.expected = None
        if following is not None:
            self.expected = following, self.reader.submit(self._fetch, following)
        for values, (_, store) in zip(fetched, self.arrays, strict=True):
            if self.on_gpu:
                values.record_stream(torch.cuda.current_stream())
            store(values)
        self.waits.append((idle, self._now()))

    def parts(self, rows: Tensor, sizes: int | list[int]) -> Iterator[Tensor]:
        """Stores each part's samples, and gives its rows, whose indices are then their places."""
        self.waits = []
        indices = rows[:, 0].cpu().split(sizes)
        places = torch.arange(max(map(len, indices)), device=rows.device)[:, None]
        for part, own, following in zip(
            rows.split(sizes), indices, (*indices[1:], None), strict=True
        ):
            self._stage(own, following)
            yield torch.cat([places[: len(part)], part[:, 1:]], 1)

    def waited_ms(self) -> float:
        """For the last `parts`, once the device is done."""
        return sum(a.elapsed_time(b) if self.on_gpu else 1000 * (b - a) for a, b in self.waits)

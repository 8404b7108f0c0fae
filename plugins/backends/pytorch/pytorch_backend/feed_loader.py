"""Makes a Feed from the arrays that the plugin sends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from feed import Column, Feed, Images, View
from input_stream import InputStream, StreamedArray
from masks import Masks
from torch import Tensor

Json = dict[str, Any]
Data = bytearray | memoryview  # The latter is mapped from a file, and cannot be written.


@dataclass
class FeedLoader:
    images: Json | None
    columns: list[Json]
    input_shapes: list[list[int]]
    dtype: torch.dtype  # Of the inputs.
    channels_last: bool
    device: torch.device
    staged: int | None  # How many samples the device holds at a time, if the set is streamed.

    def load(self, arrays: Sequence[Data], masks: Masks, trains: bool) -> Feed:
        """`arrays` are one split's images and their labels, if it has any, and then its columns."""
        inputs: list[Column] = []
        targets: list[Column] = []
        streamed: list[tuple[StreamedArray, Callable[[Tensor], None]]] = []
        images, views = None, []
        if self.images:
            views = [] if trains else [View(*view) for view in self.images.get("views", [])]
            pixels, source = self._samples(arrays[0], "uint8", self.input_shapes[0][1:])
            images = self._images(pixels, arrays[1], self.images, trains, len(views) > 1)
            streamed += [(source, images.store)] if source else []
        for column, array in zip(self.columns, arrays[2 if images else 0 :], strict=True):
            c, h, w = column["shape"]
            values, source = self._samples(
                array, "int32" if column["whole"] else "float32", [h, w, c]
            )
            is_input = len(inputs) < len(self.input_shapes) - (1 if images else 0)
            made = Column(values, self.dtype if is_input else torch.float32, self.channels_last)
            (inputs if is_input else targets).append(made)
            streamed += [(source, made.store)] if source else []
        stream = InputStream(streamed, self.device) if streamed else None
        return Feed(images, inputs, targets, masks, views, stream)

    def _samples(
        self, data: Data, dtype: str, shape: list[int]
    ) -> tuple[Tensor, StreamedArray | None]:
        """All of them, or room for some and their source."""
        kind = getattr(torch, dtype)
        if isinstance(data, memoryview) and self.staged:
            room = torch.zeros(self.staged, *shape, dtype=kind, device=self.device)
            return room, StreamedArray(data, dtype, shape)
        own = bytearray(data) if isinstance(data, memoryview) else data
        return torch.frombuffer(own, dtype=kind).to(self.device).view(-1, *shape), None

    def _images(
        self, pixels: Tensor, labels: Data, drawing: Json, trains: bool, has_views: bool
    ) -> Images:
        reflects = has_views or (trains and drawing.get("reflect", False))
        border = drawing["border"] if trains and drawing["augment"] else None
        return Images(
            pixels,
            torch.frombuffer(labels, dtype=torch.int32).to(self.device).long(),
            torch.tensor(drawing["mean"], dtype=torch.float64, device=self.device),
            torch.tensor(drawing["deviation"], dtype=torch.float64, device=self.device),
            self.channels_last,
            self.dtype,
            0 if reflects else border,
            reflects,
        )

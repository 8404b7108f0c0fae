"""Batches from a data set that stays on the device, or is streamed to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from input_stream import InputStream
from masks import Masks
from torch import Tensor


class Batch(NamedTuple):
    inputs: tuple[Tensor, ...]
    targets: tuple[Tensor, ...]  # The labels, or one for each output.
    masks: tuple[Tensor, ...]  # Of dropout.


class View(NamedTuple):
    """Of a test image. Its border is reflected."""

    weight: float
    down: int
    across: int
    mirrored: bool


def stored_in(place: Tensor, values: Tensor) -> Tensor:
    """A captured step goes on reading `place`, so that is kept if it has room."""
    if len(values) > len(place):
        return values
    place[: len(values)].copy_(values)
    return place


@dataclass
class Images:
    pixels: Tensor  # uint8, N, C, H, W
    labels: Tensor
    mean: Tensor
    deviation: Tensor
    channels_last: bool
    dtype: torch.dtype
    border: int | None  # Black, around each image, if they are cropped and mirrored.
    reflects: bool = False  # Crops reach beyond that border, into the reflected image.

    def __post_init__(self) -> None:
        self.height, self.width = self.pixels.shape[2:]
        self.pixels = self._arranged(self.pixels)
        self.gain = (1 / (255 * self.deviation)).float().view(-1, 1, 1)
        self.offset = (-self.mean / self.deviation).float().view(-1, 1, 1)

    def _arranged(self, pixels: Tensor) -> Tensor:
        pixels = F.pad(pixels, [self.border or 0] * 4)
        return pixels.permute(0, 2, 3, 1).contiguous() if self.channels_last else pixels

    def store(self, pixels: Tensor) -> None:
        """Replaces the first images."""
        self.pixels = stored_in(self.pixels, self._arranged(pixels))

    def crops(self, moves: Tensor) -> Tensor:
        """The rows and then the columns that each crop takes, given its shifts and mirroring."""
        down, across, mirrored = moves.split(1, 1)
        ys, xs = (torch.arange(n, device=moves.device) for n in (self.height, self.width))
        sides = [ys + down, torch.where(mirrored != 0, xs.flip(0), xs) + across]
        if self.reflects:
            ends = self.height - 1, self.width - 1
            sides = [end - (end - x.abs()).abs() for x, end in zip(sides, ends, strict=True)]
        return torch.cat(sides, 1) + (self.border or 0)

    def batch_indices(self, samples: Tensor) -> list[Tensor]:
        """Each sample's label, and its crop's places."""
        labels = self.labels[samples[:, 1:2]]
        return [labels] if self.border is None else [labels, self.crops(samples[:, 2:])]

    def batch(self, indices: Tensor, crops: Tensor) -> Tensor:
        if self.border is None:
            pixels = self.pixels.index_select(0, indices)
            pixels = pixels.permute(0, 3, 1, 2) if self.channels_last else pixels
        else:
            ys, xs = crops.split([self.height, self.width], 1)
            places = (indices[:, None, None], ys[:, :, None], xs[:, None, :])
            whole = self.pixels if self.channels_last else self.pixels.permute(0, 2, 3, 1)
            pixels = whole[places].permute(0, 3, 1, 2)
        order = torch.channels_last if self.channels_last else torch.contiguous_format
        x = torch.empty(pixels.shape, dtype=self.dtype, device=pixels.device, memory_format=order)
        return torch.addcmul(self.offset, pixels, self.gain, out=x)


class Column:
    """One input, or the labels, or one output's targets, of all the samples."""

    def __init__(self, values: Tensor, dtype: torch.dtype, channels_last: bool) -> None:
        """`values` are N, H, W, C. A batch is N, C, H, W in `dtype`, or N, H, W integers."""
        self.permutes = values.is_floating_point() and channels_last
        self.dtype = dtype
        self.values = self._arranged(values)

    def _arranged(self, values: Tensor) -> Tensor:
        if not values.is_floating_point():
            return values.squeeze(3).long()
        return (values if self.permutes else values.permute(0, 3, 1, 2)).to(self.dtype).contiguous()

    def store(self, values: Tensor) -> None:
        """Replaces the first samples."""
        self.values = stored_in(self.values, self._arranged(values))

    def batch(self, indices: Tensor) -> Tensor:
        drawn = self.values.index_select(0, indices)
        return drawn.permute(0, 3, 1, 2) if self.permutes else drawn


@dataclass
class Feed:
    images: Images | None
    inputs: list[Column]  # Those after the images.
    targets: list[Column]  # They replace the images' labels.
    masks: Masks
    views: Sequence[View] = ()
    stream: InputStream | None = None  # With one, the images and columns hold only the latest part.

    def __post_init__(self) -> None:
        self.view_crops = []
        if self.images and len(self.views) > 1:
            moves = torch.tensor([view[1:] for view in self.views], device=self.images.gain.device)
            self.view_crops = list(self.images.crops(moves).split(1))

    def bytes(self) -> int:
        held = [self.images.pixels, self.images.labels] if self.images else []
        held += [column.values for column in self.inputs + self.targets]
        return sum(tensor.nbytes for tensor in held)

    def batch_indices(self, samples: Tensor) -> Tensor:
        """A row for each sample: its index, its dropout keys, and what its image needs."""
        columns = [samples[:, 1:2], *self.masks.keys(samples[:, :1])]
        return torch.cat(columns + (self.images.batch_indices(samples) if self.images else []), 1)

    def batch(self, rows: Tensor) -> Batch:
        indices, keys_end = rows[:, 0], 1 + len(self.masks.seeds)
        inputs = tuple(column.batch(indices) for column in self.inputs)
        targets = tuple(column.batch(indices) for column in self.targets)
        if self.images:
            inputs = (self.images.batch(indices, rows[:, keys_end + 1 :]), *inputs)
            targets = targets or (rows[:, keys_end],)
        return Batch(inputs, targets, self.masks.draw(rows[:, 1:keys_end]))

    def parts(self, rows: Tensor, sizes: int | list[int]) -> Iterator[Tensor]:
        """A part's batches must be drawn before the next part is asked for."""
        return self.stream.parts(rows, sizes) if self.stream else iter(rows.split(sizes))

    def weighted_views(self, rows: Tensor) -> list[tuple[float, Batch]]:
        if not self.view_crops:
            return [(1, self.batch(rows))]
        return [
            (view.weight, self.batch(torch.cat([rows[:, :2], crop.expand(len(rows), -1)], 1)))
            for view, crop in zip(self.views, self.view_crops, strict=True)
        ]

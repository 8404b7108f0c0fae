"""Batches from a data set that stays on the device."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from masks import Masks
from torch import Tensor


class Batch(NamedTuple):
    inputs: tuple[Tensor, ...]
    targets: tuple[Tensor, ...]  # The labels, or one for each output.
    masks: tuple[Tensor, ...]  # Of dropout.


@dataclass
class Images:
    pixels: Tensor  # uint8, N, C, H, W
    labels: Tensor
    mean: Tensor
    deviation: Tensor
    channels_last: bool
    dtype: torch.dtype
    border: int | None  # Around each image, if they are cropped and mirrored.

    def __post_init__(self) -> None:
        self.height, self.width = self.pixels.shape[2:]
        self.pixels = F.pad(self.pixels, [self.border or 0] * 4)
        self.gain = (1 / (255 * self.deviation)).float().view(-1, 1, 1)
        self.offset = (-self.mean / self.deviation).float().view(-1, 1, 1)
        if self.channels_last:
            self.pixels = self.pixels.permute(0, 2, 3, 1).contiguous()

    def batch_indices(self, samples: Tensor) -> list[Tensor]:
        """Each sample's label, and its crop's places."""
        _, indices, down, across, mirrored = samples.split(1, 1)
        if self.border is None:
            return [self.labels[indices]]
        ys, xs = (torch.arange(n, device=samples.device) for n in (self.height, self.width))
        xs = torch.where(mirrored != 0, xs.flip(0), xs)
        return [self.labels[indices], ys + down + self.border, xs + across + self.border]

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
        if not values.is_floating_point():
            self.values = values.squeeze(3).long()
        else:
            stored = values if channels_last else values.permute(0, 3, 1, 2)
            self.values = stored.to(dtype).contiguous()

    def batch(self, indices: Tensor) -> Tensor:
        drawn = self.values.index_select(0, indices)
        return drawn.permute(0, 3, 1, 2) if self.permutes else drawn


@dataclass
class Feed:
    images: Images | None
    inputs: list[Column]  # Those after the images.
    targets: list[Column]  # They replace the images' labels.
    masks: Masks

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

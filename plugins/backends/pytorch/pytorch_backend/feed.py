"""Batches from a data set that stays on the device."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from masks import Masks
from torch import Tensor

Batch = tuple[Tensor, Tensor, tuple[Tensor, ...]]  # Normalised images, labels and dropout masks.


@dataclass
class Feed:
    images: Tensor  # uint8, N, C, H, W
    labels: Tensor
    mean: Tensor
    deviation: Tensor
    channels_last: bool
    dtype: torch.dtype
    border: int | None  # Around each image, if they are cropped and mirrored.
    masks: Masks

    def __post_init__(self) -> None:
        self.height, self.width = self.images.shape[2:]
        self.images = F.pad(self.images, [self.border or 0] * 4)
        self.gain = (1 / (255 * self.deviation)).float().view(-1, 1, 1)
        self.offset = (-self.mean / self.deviation).float().view(-1, 1, 1)
        if self.channels_last:
            self.images = self.images.permute(0, 2, 3, 1).contiguous()

    def batch_indices(self, samples: Tensor) -> Tensor:
        """A row for each sample: its image, its label, its dropout keys, and its crop's places."""
        positions, images, down, across, mirrored = samples.split(1, 1)
        columns = [images, self.labels[images], *self.masks.keys(positions)]
        if self.border is not None:
            ys, xs = (torch.arange(n, device=samples.device) for n in (self.height, self.width))
            xs = torch.where(mirrored != 0, xs.flip(0), xs)
            columns += [ys + down + self.border, xs + across + self.border]
        return torch.cat(columns, 1)

    def batch(self, indices: Tensor) -> Batch:
        crop_start = 2 + len(self.masks.seeds)
        if self.border is None:
            pixels = self.images.index_select(0, indices[:, 0])
            pixels = pixels.permute(0, 3, 1, 2) if self.channels_last else pixels
        else:
            ys, xs = indices[:, crop_start:].split([self.height, self.width], 1)
            places = (indices[:, :1, None], ys[:, :, None], xs[:, None, :])
            whole = self.images if self.channels_last else self.images.permute(0, 2, 3, 1)
            pixels = whole[places].permute(0, 3, 1, 2)
        order = torch.channels_last if self.channels_last else torch.contiguous_format
        x = torch.empty(pixels.shape, dtype=self.dtype, device=pixels.device, memory_format=order)
        torch.addcmul(self.offset, pixels, self.gain, out=x)
        return x, indices[:, 1], self.masks.draw(indices[:, 2:crop_start])

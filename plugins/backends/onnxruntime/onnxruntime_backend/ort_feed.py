"""The start of the step's graph, which draws a batch from a data set on the device."""

from typing import Any

import numpy as np
from layouts import IMAGE
from ort_graph import Array, OnnxGraph, Value


class Feed:
    def __init__(
        self,
        arrays: tuple[bytearray, ...],
        images: dict[str, Any] | None,
        columns: list[dict[str, Any]],
        shapes: dict[int, list[int]],
    ) -> None:
        """`shapes` are those of the model's inputs, by tensor and in order."""
        self.images = images
        self.border = images["border"] if images and images["augment"] else None
        self.batch, _, self.height, self.width = next(iter(shapes.values()))
        self.data: dict[int, Array] = {}  # Images are N, C, H, W, and the others N, H, W, C.
        if images:
            self.data[0] = np.frombuffer(arrays[0], np.uint8).reshape(-1, *shapes[0][1:])
        others = list(shapes)[len(self.data) :]
        for tensor, column, array in zip(
            others, columns, arrays[2 if images else 0 :], strict=False
        ):
            c, h, w = column["shape"]
            dtype = np.int32 if column["whole"] else np.float32
            self.data[tensor] = np.frombuffer(array, dtype).reshape(-1, h, w, c)

    def resident(self) -> dict[str, Array]:
        """The graph's inputs that never change."""
        return {f"data{tensor}": array for tensor, array in self.data.items()}

    def choices(self, samples: Array) -> dict[str, Array]:
        """Its other inputs, with a row for each of the samples that the plugin drew."""
        _, indices, down, across, mirrored = samples.T[:, :, None]
        chosen = {"indices": np.ascontiguousarray(indices[:, 0])}
        if self.border is not None:
            ys, xs = np.arange(self.height), np.arange(self.width)
            xs = np.where(mirrored != 0, xs[::-1], xs)
            chosen["rows"] = (ys + down + self.border).reshape(-1, 1, self.height, 1)
            chosen["columns"] = (xs + across + self.border).reshape(-1, 1, 1, self.width)
        return chosen

    def first_choices(self) -> dict[str, Array]:
        return self.choices(np.zeros((self.batch, 5), np.int64))

    def add_to(self, net: OnnxGraph) -> None:
        for name, array in (self.resident() | self.first_choices()).items():
            net.input(name, array)
        for tensor, array in self.data.items():
            x = net.op("Gather", f"data{tensor}", "indices")
            if self.images and tensor == 0:
                net.values[0] = Value(self._image(net, x, self.images), IMAGE, np.float32)
            else:
                net.values[tensor] = Value(x, "nhwc", array.dtype.type)

    def _image(self, net: OnnxGraph, pixels: str, images: dict[str, Any]) -> str:
        x = net.cast(pixels, np.float32)
        if self.border is not None:
            mode = "reflect" if images["reflect"] else "constant"
            x = net.op("Pad", x, net.integers([0, 0, self.border, self.border] * 2), mode=mode)
            for axis, places, margin in ((2, "rows", 2 * self.border), (3, "columns", 0)):
                shape = net.integers([*net.shapes[0][:3], self.width + margin])
                x = net.op("GatherElements", x, net.op("Expand", places, shape), axis=axis)
        mean, deviation = (np.reshape(images[key], (1, -1, 1, 1)) for key in ("mean", "deviation"))
        x = net.op("Mul", x, net.reals(1 / (255 * deviation)))
        return net.op("Add", x, net.reals(-mean / deviation))

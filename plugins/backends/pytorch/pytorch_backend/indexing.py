"""Ops that join, cut, pad or resample along the axes of a sample."""

from itertools import accumulate

import torch
import torch.nn.functional as F
from assembly import IMAGE, Assembly, Emitter, Value
from modules import Gather, Lerp
from node import Node
from torch import nn

PAD_MODES = ("constant", "reflect", "replicate", "circular")
ASYMMETRIC, HALF_PIXEL, ALIGN_CORNERS = range(3)


def parts_of(net: Assembly, tensor: int) -> list[int]:
    """A chain of joins is written as one list, as DenseNet's is."""
    maker = net.makers.get(tensor)
    if maker is None or maker.op != "concat":
        return [tensor]
    return [part for one in maker.inputs for part in parts_of(net, one)]


def concat(net: Assembly, node: Node) -> Value:
    layout = net.common_layout(node)
    parts = parts_of(net, node.output) if node.op == "concat" else node.inputs
    dim = layout.index("chw"[node.size("axis")])
    return Value(net.call(torch.cat, [net.get(part, layout) for part in parts], dim), layout)


def split(net: Assembly, node: Node) -> Value | None:
    """Slices that together make up their input are one split, whose gradient is one join."""
    source = node.inputs[0]
    x, layout = net.value(source)
    slices = [reader for reader in net.readers[source] if reader.op == node.op]
    slices.sort(key=lambda one: one.attributes["start"])
    if len(slices) < 2 or any(one.attributes["step"] != [1, 1, 1] for one in slices):
        return None
    for axis, name in enumerate("chw"):
        sizes = tuple(net.shapes[one.output][1 + axis] for one in slices)
        bounds = [*(one.attributes["start"][axis] for one in slices), net.shapes[source][1 + axis]]
        if bounds == [0, *accumulate(sizes)]:
            parts = net.shared(torch.split, x, sizes, layout.index(name))
            return Value(net.item(parts, slices.index(node)), layout)
    return None


def strided_slice(net: Assembly, node: Node) -> Value:
    starts, steps = (dict(zip("chw", node.sizes(name), strict=True)) for name in ("start", "step"))
    if part := split(net, node):
        return part
    x, layout = net.value(node.inputs[0])
    index = [slice(None)]
    for axis, size in zip(layout[1:], net.sizes(node.output, layout), strict=True):
        low, high = sorted((starts[axis], starts[axis] + (size - 1) * steps[axis]))
        index.append(slice(low, high + 1, abs(steps[axis])))
    x = net.item(x, tuple(index))
    backwards = [dim for dim, axis in enumerate(layout[1:], 1) if steps[axis] < 0]
    return Value(net.method("flip", x, backwards) if backwards else x, layout)


def padding_source(mode: str, place: int, size: int) -> int:
    if mode == "reflect":
        return size - 1 - abs(size - 1 - abs(place))
    return place % size if mode == "circular" else min(max(place, 0), size - 1)


def pad(net: Assembly, node: Node) -> Value:
    mode, value = PAD_MODES[node.size("mode")], node.number("value")
    x, y = (net.sizes(tensor, IMAGE) for tensor in (node.inputs[0], node.output))
    before = node.sizes("before")
    margins = {axis: (before[i], y[i] - x[i] - before[i]) for i, axis in enumerate("chw")}
    if mode == "constant":
        layout = net.common_layout(node)
        amounts = [amount for axis in layout[:0:-1] for amount in margins[axis]]
        return Value(net.call(F.pad, net.get(node.inputs[0], layout), amounts, mode, value), layout)
    if x[0] == y[0] and max(margins["h"]) <= x[1] and max(margins["w"]) <= x[2]:
        amounts = [*margins["w"], *margins["h"]]
        return Value(net.call(F.pad, net.get(node.inputs[0], IMAGE), amounts, mode), IMAGE)
    # F.pad fills no channels in these modes, and wraps around only once.
    gathers = (
        Gather(1 + i, [padding_source(mode, at - before[i], x[i]) for at in range(y[i])])
        for i in range(3)
        if x[i] != y[i]
    )
    return net.layer(nn.Sequential(*gathers), node, IMAGE)


def nearest(sides: list[tuple[int, int]], half_pixel: bool) -> nn.Module:
    mode = "nearest-exact" if half_pixel else "nearest"
    sources = [[(2 * i + half_pixel) * x // (2 * y) for i in range(y)] for x, y in sides]
    # PyTorch finds them in floating point, which at some ratios lands a pixel short.
    h, w = (torch.arange(x, dtype=torch.float32) for x, _ in sides)
    layer = nn.Upsample(tuple(y for _, y in sides), mode=mode)
    down, across = layer(torch.stack(torch.meshgrid(h, w, indexing="ij"))[None])[0]
    if [down[:, 0].tolist(), across[0].tolist()] == sources:
        return layer
    return nn.Sequential(*map(Gather, (2, 3), sources))


def bilinear(sides: list[tuple[int, int]], coordinates: int) -> nn.Module:
    if coordinates != ASYMMETRIC:
        size = tuple(y for _, y in sides)
        return nn.Upsample(size, mode="bilinear", align_corners=coordinates == ALIGN_CORNERS)
    lerps = (
        Lerp(dim, [i * x / y for i in range(y)], x - 1) for dim, (x, y) in enumerate(sides, start=2)
    )
    return nn.Sequential(*lerps)


def resize(net: Assembly, node: Node) -> Value:
    sides = list(zip(net.shapes[node.inputs[0]][2:], net.shapes[node.output][2:], strict=True))
    coordinates = node.size("coordinates")
    if node.size("mode") == 0:
        return net.layer(nearest(sides, coordinates == HALF_PIXEL), node, IMAGE)
    return net.layer(bilinear(sides, coordinates), node, IMAGE)


OPS: dict[str, Emitter] = {
    "concat": concat,
    "spatial_concat": concat,
    "strided_slice": strided_slice,
    "pad": pad,
    "resize": resize,
}

"""Pools, and the ops that join, cut, pad, resample or reorder."""

import math

import numpy as np
from layouts import IMAGE
from node import Node
from ort_graph import Emitter, OnnxGraph
from ort_pointwise import reduce

PAD_MODES = ("constant", "reflect", "edge", "wrap")
COORDINATES = ("asymmetric", "half_pixel", "align_corners")
BEFORE_THE_FIRST = -(2**62)  # As the end of a slice that runs backwards.


def sides_of(net: OnnxGraph, node: Node) -> list[tuple[int, int]]:
    """The height and the width, each of the input and of the output."""
    return list(zip(net.shapes[node.inputs[0]][2:], net.shapes[node.output][2:], strict=True))


def pool(net: OnnxGraph, node: Node) -> tuple[str, str]:
    kernel, stride, before = map(node.sizes, ("kernel", "stride", "pad"))
    after, counts_pad = node.sizes("pad_end", before), node.size("count_pad", 1)
    node.number("ceil_mode")  # The output's size already tells.
    sides = list(zip(sides_of(net, node), kernel, stride, strict=True))
    whole = all(k == size or k == s == 1 for (size, _), k, s in sides)
    if node.op == "avg_pool" and whole and not any(before + after):
        return reduce(net, node)
    # How far the last window reaches past the padding.
    beyond = tuple(
        max((out - 1) * s + k - size - before[i] - after[i], 0)
        for i, ((size, out), k, s) in enumerate(sides)
    )
    x, window = net.get(node.inputs[0], IMAGE), dict(kernel_shape=kernel, strides=stride)
    pads = [*before, after[0] + beyond[0], after[1] + beyond[1]]
    if node.op == "max_pool":
        return net.op("MaxPool", x, pads=pads, **window), IMAGE
    if counts_pad and any(beyond):  # The padding counts, and what lies beyond it does not.
        x = net.op("Pad", x, net.integers([0, 0, *before, 0, 0, *after]))
        pads, counts_pad = [0, 0, *beyond], 0
    return net.op("AveragePool", x, pads=pads, count_include_pad=counts_pad, **window), IMAGE


def adaptive_pool(net: OnnxGraph, node: Node) -> tuple[str, str]:
    """Along each axis in turn. A window that is shorter than the rest repeats its last place."""
    x = net.get(node.inputs[0], IMAGE)
    for axis, (size, out) in enumerate(sides_of(net, node), 2):
        windows = np.arange(out)[:, None]
        begin, end = windows * size // out, -(-(windows + 1) * size // out)
        places = begin + np.arange((end - begin).max())
        x = net.op("Gather", x, net.integers(np.minimum(places, end - 1)), axis=axis)
        if node.op == "adaptive_max_pool":
            x = net.op("ReduceMax", x, axes=[axis + 1], keepdims=0)
        else:
            shares = (places < end) / (end - begin)
            x = net.op("Mul", x, net.reals(shares[..., None] if axis == 2 else shares))
            x = net.op("ReduceSum", x, net.integers([axis + 1]), keepdims=0)
    return x, IMAGE


def concat(net: OnnxGraph, node: Node) -> tuple[str, str]:
    layout = net.common_layout(node)
    parts = [net.get(tensor, layout) for tensor in node.inputs]
    return net.op("Concat", *parts, axis=layout.index("chw"[node.size("axis")])), layout


def strided_slice(net: OnnxGraph, node: Node) -> tuple[str, str]:
    layout = net.layout(node.inputs[0])
    starts, steps = (
        np.array([node.sizes(name)["chw".index(axis)] for axis in layout[1:]])
        for name in ("start", "step")
    )
    ends = starts + steps * net.sizes(node.output, layout)
    bounds = starts, np.where(ends < 0, BEFORE_THE_FIRST, ends), range(1, len(layout)), steps
    return net.op("Slice", net.get(node.inputs[0], layout), *map(net.integers, bounds)), layout


def pad(net: OnnxGraph, node: Node) -> tuple[str, str]:
    mode, value = PAD_MODES[node.size("mode")], node.number("value")
    layout = net.common_layout(node)
    x, sizes = net.get(node.inputs[0], layout), net.dims(node.inputs[0], layout)
    before = np.array([0, *(node.sizes("before")["chw".index(axis)] for axis in layout[1:])])
    after = net.dims(node.output, layout) - before - sizes
    if mode != "wrap":
        return net.op(
            "Pad", x, net.integers([*before, *after]), net.reals(value), mode=mode
        ), layout
    for axis in np.flatnonzero(before + after).tolist():
        places = np.arange(-before[axis], sizes[axis] + after[axis]) % sizes[axis]
        x = net.op("Gather", x, net.integers(places), axis=axis)
    return x, layout


def resize(net: OnnxGraph, node: Node) -> tuple[str, str]:
    x, sides = net.get(node.inputs[0], IMAGE), sides_of(net, node)
    coordinates = COORDINATES[node.size("coordinates")]
    if node.size("mode") != 0:
        attributes = dict(mode="linear", coordinate_transformation_mode=coordinates)
    elif all(out % size == 0 for size, out in sides):
        attributes = dict(nearest_mode="floor", coordinate_transformation_mode="asymmetric")
    else:  # Resize finds the nearest pixel in floating point, which can land one short.
        for axis, (size, out) in enumerate(sides, 2):
            places = (2 * np.arange(out) + (coordinates == "half_pixel")) * size // (2 * out)
            x = net.op("Gather", x, net.integers(places), axis=axis)
        return x, IMAGE
    return net.op("Resize", x, "", "", net.integers(net.shapes[node.output]), **attributes), IMAGE


def reshape(net: OnnxGraph, node: Node) -> tuple[str, str]:
    x, y = node.inputs[0], node.output
    _, channels, height, width = net.shapes[y]
    makes_sequence = height == 1 and width > 1
    in_rows = channels == net.shapes[x][1] and (makes_sequence or net.layout(x) != IMAGE)
    source, layout = (net.rows(x), net.rows(y)) if in_rows else (IMAGE, IMAGE)
    return net.reshape(net.get(x, source), net.dims(y, layout)), layout


def channels_innermost(axes: tuple[int, ...], shape: tuple[int, ...], channels: int) -> list[int]:
    """`axes` in the order in which rows hold them. Empty unless whole ones make up the channels."""
    for count in range(len(axes) + 1):
        if math.prod(shape[axis] for axis in axes[:count]) == channels:
            return [*axes[count:], *axes[:count]]
    return []


def permute(net: OnnxGraph, node: Node) -> tuple[str, str]:
    """Rows stay rows with a single transpose, where they can."""
    x, y = node.inputs[0], node.output
    shape, order = node.sizes("shape"), node.sizes("order")
    axes = tuple(range(len(shape)))
    held, wanted = (
        channels_innermost(some, shape, net.shapes[tensor][1]) if net.layout(x) != IMAGE else []
        for some, tensor in ((axes, x), (order, y))
    )
    source, layout = net.layout(x) if held else IMAGE, net.rows(y) if wanted else IMAGE
    held, wanted = held or list(axes), wanted or list(order)
    viewed = net.reshape(net.get(x, source), [net.shapes[x][0], *(shape[axis] for axis in held)])
    moved = net.op("Transpose", viewed, perm=[0, *(1 + held.index(axis) for axis in wanted)])
    return net.reshape(moved, net.dims(y, layout)), layout


OPS: dict[str, Emitter] = {
    "max_pool": pool,
    "avg_pool": pool,
    "adaptive_max_pool": adaptive_pool,
    "adaptive_avg_pool": adaptive_pool,
    "concat": concat,
    "spatial_concat": concat,
    "strided_slice": strided_slice,
    "pad": pad,
    "resize": resize,
    "reshape": reshape,
    "permute": permute,
}

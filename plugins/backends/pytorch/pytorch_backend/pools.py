"""Max and average pools."""

import math
from typing import NamedTuple

import torch
from arithmetic import reduce
from assembly import IMAGE, Assembly, Emitter, Value
from modules import Gain
from node import Node
from torch import nn


class Side(NamedTuple):
    """A pool's windows along the height or the width."""

    size: int
    windows: int
    kernel: int
    stride: int
    before: int
    after: int

    def reach(self) -> int:
        """Padding behind the input that holds the last window, even under ceil_mode."""
        end = (self.windows - 1) * self.stride + self.kernel - self.before
        return max(self.after, end - self.size)

    def gains(self, count_pad: bool) -> list[float]:
        """For each window, its size over the number of elements that count in its average."""
        low, high = (-self.before, self.size + self.after) if count_pad else (0, self.size)
        starts = (i * self.stride - self.before for i in range(self.windows))
        return [self.kernel / (min(at + self.kernel, high) - max(at, low)) for at in starts]

    def is_all_or_one(self) -> bool:
        unpadded = self.before == self.after == 0
        return unpadded and (self.kernel == self.size or self.kernel == self.stride == 1)


def sides(net: Assembly, node: Node) -> tuple[Side, Side]:
    kernel, stride, pad = map(node.sizes, ("kernel", "stride", "pad"))
    sizes = net.shapes[node.inputs[0]][2:], net.shapes[node.output][2:]
    h, w = map(Side, *sizes, kernel, stride, pad, node.sizes("pad_end", pad))
    return h, w


def padded(pool: type[nn.Module], h: Side, w: Side, value: float) -> nn.Sequential:
    border = nn.ConstantPad2d((w.before, w.reach(), h.before, h.reach()), value)
    return nn.Sequential(border, pool((h.kernel, w.kernel), (h.stride, w.stride)))


def max_pool(net: Assembly, node: Node) -> Value:
    h, w = sides(net, node)
    ceil_mode = bool(node.number("ceil_mode"))
    if (h.before, w.before) != (h.after, w.after):
        return net.layer(padded(nn.MaxPool2d, h, w, -math.inf), node, IMAGE)
    window = map(node.sizes, ("kernel", "stride", "pad"))
    return net.layer(nn.MaxPool2d(*window, ceil_mode=ceil_mode), node, IMAGE)


def avg_pool(net: Assembly, node: Node) -> Value:
    h, w = sides(net, node)
    ceil_mode, count_pad = bool(node.number("ceil_mode")), bool(node.number("count_pad", 1))
    if h.is_all_or_one() and w.is_all_or_one():
        if h.windows == w.windows == 1 and net.layout(node.inputs[0]) == IMAGE:
            return net.layer(nn.AdaptiveAvgPool2d(1), node, IMAGE)
        return reduce(net, node, "mean")
    if not any((h.before, h.after, w.before, w.after)):
        layer = nn.AvgPool2d(node.sizes("kernel"), node.sizes("stride"), ceil_mode=ceil_mode)
        return net.layer(layer, node, IMAGE)
    # With padding of its own, PyTorch 2.11's gradient is wrong in channels last on a GPU:
    # https://github.com/pytorch/pytorch/issues/188344
    layers = padded(nn.AvgPool2d, h, w, 0)
    gains = torch.outer(torch.tensor(h.gains(count_pad)), torch.tensor(w.gains(count_pad)))
    if (gains != 1).any():
        layers.append(Gain(gains))
    return net.layer(layers, node, IMAGE)


def adaptive_pool(net: Assembly, node: Node) -> Value:
    kind = nn.AdaptiveMaxPool2d if node.op == "adaptive_max_pool" else nn.AdaptiveAvgPool2d
    return net.layer(kind(net.shapes[node.output][2:]), node, IMAGE)


OPS: dict[str, Emitter] = {
    "max_pool": max_pool,
    "avg_pool": avg_pool,
    "adaptive_max_pool": adaptive_pool,
    "adaptive_avg_pool": adaptive_pool,
}

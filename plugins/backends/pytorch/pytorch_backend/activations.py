"""Element-wise functions of one tensor, and dropout."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from assembly import IMAGE, Assembly, Emitter, Value
from masks import Dropout
from node import Node
from torch import Tensor, nn


def affine(x: Tensor, scale: float, shift: float) -> Tensor:
    x = x if scale == 1 else x * scale
    return x if shift == 0 else x + shift


def hard_sigmoid(x: Tensor, alpha: float, beta: float) -> Tensor:
    usual = abs(alpha - 1 / 6) < 1e-7 and beta == 0.5
    return F.hardsigmoid(x) if usual else F.hardtanh(affine(x, alpha, beta), 0.0, 1.0)


def elu(x: Tensor, alpha: float, scale: float) -> Tensor:
    """F.elu and F.selu both call this kernel, but neither passes on a scale."""
    return torch.ops.aten.elu(x, alpha, scale)


def leaky_relu(node: Node, in_place: bool) -> nn.Module:
    slope = node.number("negative_slope")
    # In place, its gradient goes by the result's sign, which must then be the input's.
    return nn.LeakyReLU(slope, in_place and slope > 0)


def layer(make: Callable[[Node, bool], nn.Module]) -> Emitter:
    """`make` is told whether the layer may work in place."""

    def emit(net: Assembly, node: Node) -> Value:
        layout = net.layout(node.inputs[0])
        return net.layer(make(node, net.is_spare(node.inputs[0], layout)), node, layout)

    return emit


def function(call: Callable[..., Tensor], *attributes: str) -> Emitter:
    def emit(net: Assembly, node: Node) -> Value:
        x, layout = net.value(node.inputs[0])
        return Value(net.call(call, x, *map(node.number, attributes)), layout)

    return emit


def dropout(net: Assembly, node: Node) -> Value:
    x, layout = net.value(node.inputs[0])
    p, shape = node.number("p"), net.shapes[node.output]
    # Masks come in the order C, H, W. Rows need the channels innermost, as those of one pixel are.
    drawn = shape if layout == IMAGE else [shape[0], math.prod(shape[1:]), 1, 1]
    net.dropouts.append((node.size("seed"), p, drawn))
    return Value(net.apply(Dropout(p, len(net.dropouts) - 1), x, net.masks), layout)


OPS: dict[str, Emitter] = {
    "relu": layer(lambda _, in_place: nn.ReLU(in_place)),
    "leaky_relu": layer(leaky_relu),
    "clip": layer(
        lambda node, in_place: nn.Hardtanh(node.number("min"), node.number("max"), in_place)
    ),
    "elu": function(elu, "alpha", "scale"),
    "gelu": layer(lambda node, _: nn.GELU("tanh" if node.number("approximate") else "none")),
    "sigmoid": function(torch.sigmoid),
    "tanh": function(torch.tanh),
    "silu": layer(lambda _, in_place: nn.SiLU(in_place)),
    "mish": function(F.mish),
    "softplus": function(F.softplus),
    "hard_sigmoid": function(hard_sigmoid, "alpha", "beta"),
    "hard_swish": layer(lambda _, in_place: nn.Hardswish(in_place)),
    "affine": function(affine, "scale", "shift"),
    "erf": function(torch.erf),
    "exp": function(torch.exp),
    "log": function(torch.log),
    "power": function(torch.pow, "exponent"),
    "dropout": dropout,
}

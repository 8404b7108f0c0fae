"""Activations, arithmetic and normalisations.

Where ONNX has no single op, they take the form that PyTorch's exporter gives them, since that is
what ONNX Runtime's fusions look for.
"""

import math
from collections.abc import Callable

import numpy as np
from layouts import IMAGE
from node import Node
from ort_graph import Emitter, OnnxGraph

Function = Callable[[OnnxGraph, Node, str], str]


def scaled(net: OnnxGraph, x: str, scale: float) -> str:
    return x if scale == 1 else net.op("Mul", x, net.reals(scale))


def affine(net: OnnxGraph, node: Node, x: str) -> str:
    x, shift = scaled(net, x, node.number("scale")), node.number("shift")
    return x if shift == 0 else net.op("Add", x, net.reals(shift))


def gelu(net: OnnxGraph, node: Node, x: str) -> str:
    if node.number("approximate"):
        half = scaled(net, x, 0.5)
        cubic = scaled(net, net.op("Pow", x, net.reals(3)), 0.044715)
        inner = net.op("Tanh", scaled(net, net.op("Add", x, cubic), math.sqrt(2 / math.pi)))
        return net.op("Mul", half, net.op("Add", inner, net.reals(1)))
    inner = net.op("Erf", net.op("Div", x, net.reals(math.sqrt(2))))
    return scaled(net, net.op("Mul", x, net.op("Add", inner, net.reals(1))), 0.5)


def elu(net: OnnxGraph, node: Node, x: str) -> str:
    return scaled(net, net.op("Elu", x, alpha=node.number("alpha")), node.number("scale"))


def unary(op: str, *operands: str, **attributes: str) -> Function:
    """`operands` and the values of `attributes` name the node's attributes."""

    def function(net: OnnxGraph, node: Node, x: str) -> str:
        constants = [net.reals(node.number(name)) for name in operands]
        given = {theirs: node.number(ours) for theirs, ours in attributes.items()}
        return net.op(op, x, *constants, **given)

    return function


FUNCTIONS: dict[str, Function] = {
    "relu": unary("Relu"),
    "leaky_relu": unary("LeakyRelu", alpha="negative_slope"),
    "clip": unary("Clip", "min", "max"),
    "elu": elu,
    "gelu": gelu,
    "sigmoid": unary("Sigmoid"),
    "tanh": unary("Tanh"),
    "silu": lambda net, _, x: net.op("Mul", x, net.op("Sigmoid", x)),
    "mish": lambda net, _, x: net.op("Mul", x, net.op("Tanh", net.op("Softplus", x))),
    "softplus": unary("Softplus"),
    "hard_sigmoid": unary("HardSigmoid", alpha="alpha", beta="beta"),
    "hard_swish": unary("HardSwish"),
    "affine": affine,
    "erf": unary("Erf"),
    "exp": unary("Exp"),
    "log": unary("Log"),
    "power": unary("Pow", "exponent"),
}


def activation(net: OnnxGraph, node: Node) -> tuple[str, str]:
    layout = net.layout(node.inputs[0])
    return FUNCTIONS[node.op](net, node, net.get(node.inputs[0], layout)), layout


def binary(op: str) -> Emitter:
    def emit(net: OnnxGraph, node: Node) -> tuple[str, str]:
        layout = net.common_layout(node)
        a, b = (net.get(tensor, layout) for tensor in node.inputs)
        alpha = node.number("alpha", 1) if op == "Add" else 1
        return net.op("Sub", a, b) if alpha == -1 else net.op(op, a, scaled(net, b, alpha)), layout

    return emit


def where(net: OnnxGraph, node: Node) -> tuple[str, str]:
    layout, zero = net.common_layout(node), net.reals(0)
    a, b = (net.get(tensor, layout) for tensor in node.inputs)
    dropped = net.op("Greater" if node.number("invert") else "LessOrEqual", b, zero)
    return net.op("Where", dropped, zero, a), layout


def reduce(net: OnnxGraph, node: Node, scale: float | None = None) -> tuple[str, str]:
    """Along the axes on which the output is smaller: the mean, or `scale` times the sum."""
    source = node.inputs[0]
    layout = net.layout(source)
    x, before, after = (
        net.get(source, layout),
        *(net.dims(t, layout) for t in (source, node.output)),
    )
    axes = [axis for axis, size in enumerate(before) if size != after[axis]]
    if layout == IMAGE and after == [*before[:2], 1, 1]:
        x = net.op("GlobalAveragePool", x)
    elif axes:
        x = net.op("ReduceMean", x, axes=axes)
    gain = 1 if scale is None else scale * math.prod(before) / math.prod(after)
    return x if math.isclose(gain, 1) else scaled(net, x, gain), layout


def expand(net: OnnxGraph, node: Node) -> tuple[str, str]:
    layout = net.common_layout(node)
    x = scaled(net, net.get(node.inputs[0], layout), node.number("scale"))
    return net.op("Expand", x, net.integers(net.dims(node.output, layout))), layout


def batch_norm(net: OnnxGraph, node: Node) -> tuple[str, str]:
    x, *variables = node.inputs
    layout = "nc" if net.layout(x) == "nc" else IMAGE
    operands = net.get(x, layout), *net.vectors(variables)
    return net.op("BatchNormalization", *operands, epsilon=node.number("eps")), layout


def layer_norm(net: OnnxGraph, node: Node) -> tuple[str, str]:
    layout, eps = net.rows(node.output), node.number("eps")
    x = net.get(node.inputs[0], layout)
    variables = net.vectors(node.inputs[1:]) or [net.reals(np.ones(net.shapes[node.output][1]))]
    if node.op == "layer_norm":
        return net.op("LayerNormalization", x, *variables, epsilon=eps), layout
    mean_square = net.op("ReduceMean", net.op("Pow", x, net.reals(2)), axes=[-1])
    root = net.op("Sqrt", net.op("Add", mean_square, net.reals(eps)))
    return net.op("Mul", net.op("Div", x, root), variables[0]), layout


def group_norm(net: OnnxGraph, node: Node) -> tuple[str, str]:
    shape, groups = net.shapes[node.output], node.size("groups")
    x = net.reshape(net.get(node.inputs[0], IMAGE), [shape[0], groups, -1])
    plain = net.reals(np.ones(groups)), net.reals(np.zeros(groups))
    x = net.reshape(net.op("InstanceNormalization", x, *plain, epsilon=node.number("eps")), shape)
    for op, tensor in zip(("Mul", "Add"), node.inputs[1:], strict=False):
        x = net.op(op, x, net.get(tensor, IMAGE))
    return x, IMAGE


def softmax(net: OnnxGraph, node: Node) -> tuple[str, str]:
    layout = net.rows(node.output)
    op = "Softmax" if node.op == "softmax" else "LogSoftmax"
    return net.op(op, net.get(node.inputs[0], layout), axis=-1), layout


OPS: dict[str, Emitter] = dict.fromkeys(FUNCTIONS, activation) | {
    "add": binary("Add"),
    "broadcast_add": binary("Add"),
    "multiply": binary("Mul"),
    "broadcast_multiply": binary("Mul"),
    "broadcast_divide": binary("Div"),
    "broadcast_where": where,
    "prelu": binary("PRelu"),
    "reduce_sum": lambda net, node: reduce(net, node, node.number("scale")),
    "expand": expand,
    "batch_norm_inference": batch_norm,
    "layer_norm": layer_norm,
    "rms_norm": layer_norm,
    "group_norm": group_norm,
    "softmax": softmax,
    "log_softmax": softmax,
}

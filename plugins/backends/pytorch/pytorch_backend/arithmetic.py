"""Sums, products and quotients of activations, with broadcasting, and sums along axes."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from activations import affine
from assembly import IMAGE, Assembly, Emitter, Value
from node import Node
from torch import Tensor


def add_into(a: Tensor, b: Tensor) -> Tensor:
    """Under autocast, the sum of a half and an fp32 tensor must come out in fp32."""
    return a.add_(b) if a.dtype == b.dtype else a + b


def add_scaled(a: Tensor, b: Tensor, alpha: float) -> Tensor:
    return torch.add(a, b, alpha=alpha)


def prelu_by_element(x: Tensor, slope: Tensor) -> Tensor:
    return torch.where(x > 0, x, x * slope.to(x.dtype))


def where(a: Tensor, b: Tensor, invert: float) -> Tensor:
    """Its zeros are made of b, so that what b depends on has a gradient, as on other backends."""
    return torch.where(b > 0 if invert else b <= 0, b.sign() * 0, a)


def binary(function: Callable[..., Tensor], *attributes: str) -> Emitter:
    def emit(net: Assembly, node: Node) -> Value:
        layout = net.common_layout(node)
        operands = [net.get(tensor, layout) for tensor in node.inputs]
        return Value(net.call(function, *operands, *map(node.number, attributes)), layout)

    return emit


def add(net: Assembly, node: Node) -> Value:
    layout = net.common_layout(node)
    for a, b in (node.inputs, node.inputs[::-1]):
        if net.is_spare(a, layout):
            return Value(net.call(add_into, net.get(a, layout), net.get(b, layout)), layout)
    return binary(torch.add)(net, node)


def prelu(net: Assembly, node: Node) -> Value:
    x, slope = node.inputs
    n, _, h, w = net.shapes[slope]
    if (n, h, w) != (1, 1, 1):
        return binary(prelu_by_element)(net, node)
    slopes = net.method("flatten", net.value(slope).node)
    return Value(net.call(F.prelu, net.get(x, IMAGE), slopes), IMAGE)


def reduce(net: Assembly, node: Node, method: str) -> Value:
    """By "sum" or "mean", along the axes on which the output is smaller."""
    x, layout = net.value(node.inputs[0])
    sizes = zip(net.sizes(node.inputs[0], layout), net.sizes(node.output, layout), strict=True)
    dims = [dim for dim, (before, after) in enumerate(sizes, 1) if before != after]
    return Value(net.method(method, x, dims, True) if dims else x, layout)


def reduce_sum(net: Assembly, node: Node) -> Value:
    scale = node.number("scale")
    terms = math.prod(net.shapes[node.inputs[0]]) // math.prod(net.shapes[node.output])
    if math.isclose(scale * terms, 1):
        return reduce(net, node, "mean")
    x, layout = reduce(net, node, "sum")
    return Value(net.call(affine, x, scale, 0), layout)


def expand(net: Assembly, node: Node) -> Value:
    layout = net.common_layout(node)
    x = net.call(affine, net.get(node.inputs[0], layout), node.number("scale"), 0)
    batch = net.batch_size() if net.shapes[node.output][0] > 1 else 1
    return Value(net.method("expand", x, batch, *net.sizes(node.output, layout)), layout)


OPS: dict[str, Emitter] = {
    "add": add,
    "broadcast_add": binary(add_scaled, "alpha"),
    "multiply": binary(torch.mul),
    "broadcast_multiply": binary(torch.mul),
    "broadcast_divide": binary(torch.div),
    "broadcast_where": binary(where, "invert"),
    "prelu": prelu,
    "reduce_sum": reduce_sum,
    "expand": expand,
}

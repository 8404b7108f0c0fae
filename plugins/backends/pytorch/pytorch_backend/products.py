"""Convolutions, linear layers, embeddings and products of two activations."""

import math

import torch
from assembly import IMAGE, Assembly, Emitter, Value
from node import Node
from torch import nn


def conv(net: Assembly, node: Node) -> Value:
    x, filters = node.inputs[:2]
    channels = net.shapes[x][1], net.shapes[node.output][1]
    kernel = tuple(net.shapes[filters][2:])
    stride, pad, dilation = map(node.sizes, ("stride", "pad", "dilation"))
    groups, bias = node.size("groups", 1), len(node.inputs) > 2
    if node.op == "conv_transpose":
        sides = zip(net.shapes[x][2:], kernel, stride, pad, dilation, strict=True)
        least = [(size - 1) * s + (k - 1) * d + 1 - 2 * p for size, k, s, p, d in sides]
        extra = tuple(a - b for a, b in zip(net.shapes[node.output][2:], least, strict=True))
        layer = nn.ConvTranspose2d(*channels, kernel, stride, pad, extra, groups, bias, dilation)
        return net.layer(layer, node, IMAGE)
    if net.layout(x) != IMAGE and (kernel, stride, pad, groups) == ((1, 1), (1, 1), (0, 0), 1):
        return net.layer(nn.Linear(*channels, bias), node, net.rows(x))
    return net.layer(nn.Conv2d(*channels, kernel, stride, pad, dilation, groups, bias), node, IMAGE)


def linear(net: Assembly, node: Node) -> Value:
    x = node.inputs[0]
    features = math.prod(net.shapes[x][1:])
    layer = nn.Linear(features, net.shapes[node.output][1], len(node.inputs) > 2)
    net.bind(layer, node.inputs[1:])
    flat = net.get(x, "nc") if net.rows(x) == "nc" else net.method("flatten", net.get(x, IMAGE), 1)
    return Value(net.apply(layer, flat), "nc")


def embedding(net: Assembly, node: Node) -> Value:
    tokens, table = node.inputs
    layer = nn.Embedding(*net.shapes[table][:2])
    net.bind(layer, [table])
    layout = net.rows(node.output)
    indices = net.reshape(net.value(tokens).node, tokens, layout[:-1])
    return Value(net.apply(layer, indices), layout)


def matmul(net: Assembly, node: Node) -> Value:
    layout = "nhwc" if net.shapes[node.output][2] > 1 else "nwc"
    factors = []
    for tensor, name in zip(node.inputs, ("transpose_a", "transpose_b"), strict=True):
        x = net.get(tensor, layout)
        factors.append(net.method("transpose", x, -2, -1) if node.number(name) else x)
    return Value(net.call(torch.matmul, *factors), layout)


OPS: dict[str, Emitter] = {
    "conv": conv,
    "conv_transpose": conv,
    "linear": linear,
    "embedding": embedding,
    "matmul": matmul,
}

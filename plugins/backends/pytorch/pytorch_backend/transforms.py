"""Ops that only reorder elements."""

import operator
from itertools import accumulate

from assembly import IMAGE, Assembly, Emitter, Value
from node import Node


def reshape(net: Assembly, node: Node) -> Value:
    x, y = node.inputs[0], node.output
    _, channels, height, width = net.shapes[y]
    makes_sequence = height == 1 and width > 1
    if channels == net.shapes[x][1] and (makes_sequence or net.layout(x) != IMAGE):
        return Value(net.reshape(net.get(x, net.rows(x)), y, net.rows(y)), net.rows(y))
    return Value(net.reshape(net.get(x, IMAGE), y, IMAGE), IMAGE)


def permute(net: Assembly, node: Node) -> Value:
    shape, order = node.sizes("shape"), node.sizes("order")
    x = net.method("reshape", net.get(node.inputs[0], IMAGE), -1, *shape)
    # Rows stay rows in a single copy, if whole axes make up the result's channels.
    leading = [1, *accumulate((shape[axis] for axis in order), operator.mul)]
    channels = net.shapes[node.output][1]
    layout = IMAGE
    if net.layout(node.inputs[0]) != IMAGE and channels in leading:
        count = leading.index(channels)
        layout, order = net.rows(node.output), order[count:] + order[:count]
    x = net.method("permute", x, 0, *(1 + axis for axis in order))
    return Value(net.reshape(x, node.output, layout), layout)


def cast(net: Assembly, node: Node) -> Value:
    """In a graph that is all fp32, it only makes a parameter an activation."""
    return net.value(node.inputs[0])


OPS: dict[str, Emitter] = {"reshape": reshape, "permute": permute, "cast": cast}

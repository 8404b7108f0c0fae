"""Batch, layer, RMS and group norm, and softmax."""

from assembly import IMAGE, Assembly, Emitter, Value
from node import Node
from torch import nn


def batch_norm(net: Assembly, node: Node) -> Value:
    layer = nn.BatchNorm2d(net.shapes[node.output][1], node.number("eps"), node.number("momentum"))
    return net.layer(layer, node, IMAGE)


def layer_norm(net: Assembly, node: Node) -> Value:
    arguments = net.shapes[node.output][1], node.number("eps"), len(node.inputs) > 1
    centres = node.op == "layer_norm"
    layer = nn.LayerNorm(*arguments, len(node.inputs) > 2) if centres else nn.RMSNorm(*arguments)
    return net.layer(layer, node, net.rows(node.output))


def group_norm(net: Assembly, node: Node) -> Value:
    channels = net.shapes[node.output][1]
    layer = nn.GroupNorm(node.size("groups"), channels, node.number("eps"), len(node.inputs) > 1)
    if len(node.inputs) == 2:
        layer.bias = None
    return net.layer(layer, node, IMAGE)


def softmax(net: Assembly, node: Node) -> Value:
    layout = net.layout(node.inputs[0])
    kind = nn.Softmax if node.op == "softmax" else nn.LogSoftmax
    return net.layer(kind(layout.index("c")), node, layout)


OPS: dict[str, Emitter] = {
    "batch_norm": batch_norm,
    "batch_norm_inference": batch_norm,
    "layer_norm": layer_norm,
    "rms_norm": layer_norm,
    "group_norm": group_norm,
    "softmax": softmax,
    "log_softmax": softmax,
}

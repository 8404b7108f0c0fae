"""The host's forward graph as ONNX, with the weights as constants."""

from typing import Any

import numpy as np
import ort_indexing
import ort_pointwise
import ort_products
from node import Node
from ort_graph import Dtype, OnnxGraph, Value

OPS = ort_indexing.OPS | ort_pointwise.OPS | ort_products.OPS

# The classes of docs/amp.md at O1. The other ops take the widest type of their inputs.
IN_HALF = {"conv", "conv_transpose", "linear", "matmul", "attention", "prelu"}
IN_FP32 = {"layer_norm", "rms_norm", "group_norm", "softmax", "log_softmax", "softplus", "exp"}
IN_FP32 |= {"log", "power"}


def dtype_of(net: OnnxGraph, node: Node, settings: dict[str, str]) -> Dtype:
    if settings["precision"] != "fp16":
        return np.float32
    if settings["amp"] != "O1" or node.op in IN_HALF:
        return np.float16
    # ONNX Runtime folds batch norm only where its parameters have the convolution's type.
    inputs = node.inputs[:1] if node.op == "batch_norm_inference" else node.inputs
    wide = any(x in net.variables or net.values[x].dtype == np.float32 for x in inputs)
    return np.float32 if wide or node.op in IN_FP32 else np.float16


def add_network(net: OnnxGraph, nodes: list[dict[str, Any]], settings: dict[str, str]) -> None:
    for node in map(Node, nodes):
        if node.op == "cast":  # In a graph that is all fp32, it makes a parameter an activation.
            net.variables[node.output] = net.variables[node.inputs[0]]
            continue
        if node.op not in OPS:
            raise node.refusal("this op")
        net.begin(node, dtype_of(net, node, settings))
        net.values[node.output] = Value(*OPS[node.op](net, node), net.dtype)
        if node.unread:
            raise node.refusal(f'the attribute "{min(node.unread)}"')

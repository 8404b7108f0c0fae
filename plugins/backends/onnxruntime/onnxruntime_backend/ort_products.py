"""Convolutions, linear layers, embeddings, products of two activations, and attention."""

import numpy as np
from layouts import IMAGE
from node import Node
from ort_graph import CONTRIB, Emitter, OnnxGraph

HIDDEN_SCORE = -10000.0  # What ONNX Runtime's own attention adds for a key that a mask hides.


def conv(net: OnnxGraph, node: Node) -> tuple[str, str]:
    x, filters = node.inputs[0], net.variables[node.inputs[1]]
    bias, kernel = net.vectors(node.inputs[2:]), filters.shape[2:]
    stride, pad, dilation = map(node.sizes, ("stride", "pad", "dilation"))
    groups = node.size("groups", 1)
    pointwise = (node.op, kernel, stride, pad, groups) == ("conv", (1, 1), (1, 1), (0, 0), 1)
    if pointwise and net.layout(x) != IMAGE:
        y = net.op("MatMul", net.get(x, net.rows(x)), net.reals(filters[:, :, 0, 0].T))
        return net.op("Add", y, *bias) if bias else y, net.rows(x)
    operands = net.get(x, IMAGE), net.reals(filters), *bias
    window = dict(kernel_shape=kernel, strides=stride, pads=pad * 2, dilations=dilation)
    if node.op == "conv":
        return net.op("Conv", *operands, group=groups, **window), IMAGE
    sides = zip(net.shapes[x][2:], kernel, stride, pad, dilation, strict=True)
    least = np.array([(size - 1) * s + (k - 1) * d + 1 - 2 * p for size, k, s, p, d in sides])
    extra = (net.shapes[node.output][2:] - least).tolist()
    return net.op("ConvTranspose", *operands, group=groups, output_padding=extra, **window), IMAGE


def linear(net: OnnxGraph, node: Node) -> tuple[str, str]:
    source, filters = node.inputs[0], net.variables[node.inputs[1]]
    layout = net.layout(source)
    x = net.get(source, layout)
    x = x if layout == "nc" else net.op("Flatten", x)
    filters = filters if layout == IMAGE else filters.transpose(0, 2, 3, 1)
    matrix = net.reals(filters.reshape(len(filters), -1))
    return net.op("Gemm", x, matrix, *net.vectors(node.inputs[2:]), transB=1), "nc"


def embedding(net: OnnxGraph, node: Node) -> tuple[str, str]:
    tokens, table = node.inputs
    layout = net.rows(node.output)
    indices = net.reshape(net.values[tokens].name, net.dims(node.output, layout)[:-1])
    return net.op("Gather", net.reals(net.variables[table][:, :, 0, 0]), indices), layout


def matmul(net: OnnxGraph, node: Node) -> tuple[str, str]:
    layout, swap = ("nhwc", [0, 1, 3, 2]) if net.shapes[node.output][2] > 1 else ("nwc", [0, 2, 1])
    factors = []
    for tensor, name in zip(node.inputs, ("transpose_a", "transpose_b"), strict=True):
        x = net.get(tensor, layout)
        factors.append(net.op("Transpose", x, perm=swap) if node.number(name) else x)
    return net.op("MatMul", *factors), layout


class Attention:
    """Each row of each sample is a sequence of its own."""

    def __init__(self, net: OnnxGraph, node: Node) -> None:
        self.net = net
        self.heads, self.scale = node.size("heads"), node.number("scale")
        self.causal = bool(node.number("causal"))
        samples, self.width, rows, self.queries = net.shapes[node.output]
        self.sequences = samples * rows
        tensors = node.inputs[: 1 if len(node.inputs) < 3 else 3]
        self.keys = net.shapes[tensors[-1]][3]
        self.operands = [self._sequences(tensor) for tensor in tensors]
        if len(tensors) == 1:
            self.operands = net.ops("Split", 3, *self.operands, axis=2)
        self.mask = ""  # Sequences x keys, as 0 and 1.
        if len(node.inputs) > len(tensors):
            mask = net.op("Tile", net.values[node.inputs[-1]].name, net.integers([1, 1, rows, 1]))
            self.mask = net.cast(net.reshape(mask, [self.sequences, self.keys]), np.bool_)

    def _sequences(self, tensor: int) -> str:
        _, channels, rows, tokens = self.net.shapes[tensor]
        if rows == 1:
            return self.net.get(tensor, "nwc")
        return self.net.reshape(self.net.get(tensor, "nhwc"), [self.sequences, tokens, channels])

    def fused(self) -> str:
        mask = ("", self.net.cast(self.mask, np.int32)) if self.mask else ()
        attributes = dict(num_heads=self.heads, scale=self.scale, unidirectional=int(self.causal))
        return self.net.op(
            "MultiHeadAttention", *self.operands, *mask, domain=CONTRIB, **attributes
        )

    def plain(self) -> str:
        net = self.net
        q, k, v = (
            net.op("Transpose", net.reshape(x, [0, 0, self.heads, -1]), perm=order)
            for x, order in zip(
                self.operands, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True
            )
        )
        scores = net.op("Mul", net.op("MatMul", q, k), net.reals(self.scale))
        if self.causal:
            ahead = np.triu(np.full((self.queries, self.keys), -np.inf), 1)
            scores = net.op("Add", scores, net.reals(ahead))
        if self.mask:
            bias = net.op("Where", self.mask, net.reals(0), net.reals(HIDDEN_SCORE))
            scores = net.op("Add", scores, net.reshape(bias, [-1, 1, 1, self.keys]))
        y = net.op("MatMul", net.op("Softmax", scores, axis=-1), v)
        return net.reshape(net.op("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, self.width])

    def zero_blind_queries(self, y: str) -> str:
        """A query that sees no key has attended to the hidden ones."""
        net = self.net
        sees = np.tri(self.queries, self.keys).T if self.causal else np.ones((self.keys, 1))
        count = net.op("MatMul", net.cast(self.mask, net.dtype), net.reals(sees))
        any_key = net.op("Min", count, net.reals(1))
        return net.op("Mul", y, net.reshape(any_key, [self.sequences, -1, 1]))


def attention(net: OnnxGraph, node: Node) -> tuple[str, str]:
    layer = Attention(net, node)
    # Kernels differ on where the diagonal lies among more or fewer keys than queries.
    fuses = net.contrib and not (layer.causal and layer.queries != layer.keys)
    y = layer.fused() if fuses else layer.plain()
    y = layer.zero_blind_queries(y) if layer.mask else y
    if net.shapes[node.output][2] == 1:
        return y, "nwc"
    return net.reshape(y, net.dims(node.output, "nhwc")), "nhwc"


OPS: dict[str, Emitter] = {
    "conv": conv,
    "conv_transpose": conv,
    "linear": linear,
    "embedding": embedding,
    "matmul": matmul,
    "attention": attention,
}

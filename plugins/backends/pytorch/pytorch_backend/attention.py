"""Attention, by PyTorch's fused kernels."""

import torch
import torch.nn.functional as F
from assembly import Assembly, Emitter, Value
from node import Node
from torch import Tensor


def visibility(mask: Tensor, rows: int, queries: int, causal: bool) -> tuple[Tensor, Tensor]:
    """Which keys each query may see, and which queries see none.

    PyTorch's kernels do not agree on what the latter give. So those see every key here, and
    `attend` zeroes their results.
    """
    visible = (mask != 0).expand(-1, rows, -1).flatten(0, 1)[:, None, None, :]
    if causal:
        visible = visible.expand(-1, -1, queries, -1).tril()
    blind = ~visible.any(3, keepdim=True)
    return visible | blind, blind


def attend(
    operands: list[Tensor],
    masking: tuple[Tensor, Tensor] | None,
    heads: int,
    scale: float,
    causal: bool,
) -> Tensor:
    """`operands` are qkv, or q, k and v, each B x T x D."""
    parts = operands[0].chunk(3, 2) if len(operands) == 1 else operands
    q, k, v = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in parts)
    if masking is None:
        y = F.scaled_dot_product_attention(q, k, v, is_causal=causal, scale=scale)
    else:
        visible, blind = masking
        y = torch.where(blind, 0, F.scaled_dot_product_attention(q, k, v, visible, scale=scale))
    return y.transpose(1, 2).flatten(2)


def attention(net: Assembly, node: Node) -> Value:
    _, _, rows, queries = net.shapes[node.output]
    heads, scale, causal = node.size("heads"), node.number("scale"), bool(node.number("causal"))
    tensors, masking = node.inputs, None
    if len(tensors) % 2 == 0:
        *tensors, mask = tensors
        masking = net.shared(visibility, net.value(mask).node, rows, queries, causal)
    layout = "nhwc" if rows > 1 else "nwc"
    operands = [net.get(tensor, layout) for tensor in tensors]
    if rows > 1:  # Each row is a sequence of its own.
        operands = [net.method("flatten", x, 0, 1) for x in operands]
    y = net.call(attend, operands, masking, heads, scale, causal)
    return Value(net.reshape(y, node.output, layout) if rows > 1 else y, layout)


OPS: dict[str, Emitter] = {"attention": attention}

"""The host's forward graph as the module that a person would have written for it."""

from typing import Any

import activations
import arithmetic
import attention
import indexing
import normalisations
import pools
import products
import transforms
from assembly import IMAGE, Assembly
from node import Node
from torch import fx

FAMILIES = activations, arithmetic, attention, indexing, normalisations, pools, products, transforms
OPS = {op: emit for family in FAMILIES for op, emit in family.OPS.items()}


class Builder:
    """Makes `module`, which takes a tuple of inputs and their dropout masks, and gives a tuple.

    Activations are N x C x H x W, but an output whose H and W are 1 is N x C. Tokens and masks are
    N x H x W integers. An output's strides are those of its last layer, so the scores of a sequence
    are a view of B x T x C.
    """

    def __init__(
        self,
        shapes: list[list[int]],
        nodes: list[dict[str, Any]],
        inputs: list[int],
        outputs: list[int],
        kinds: list[int],
    ) -> None:
        """A tensor that is not among `inputs`, and that no node writes, is a variable."""
        forward = [Node(fields) for fields in nodes]
        net = Assembly(shapes, forward, inputs, outputs, kinds)
        for node in forward:
            if node.op not in OPS:
                raise node.refusal("this op")
            net.values[node.output] = OPS[node.op](net, node)
            if node.unread:
                raise node.refusal(f'the attribute "{min(node.unread)}"')
        results = (net.get(one, "nc" if net.rows(one) == "nc" else IMAGE) for one in outputs)
        net.graph.output(tuple(results))

        self.shapes = shapes
        self.module = fx.GraphModule(net.root, net.graph)
        # Each is a module and its attribute, which reshapes to the tensor's N, C, H, W as a view.
        self.variables = net.variables
        self.dropouts = net.dropouts

"""A torch.fx graph while it is built, and how that holds each of the host's tensors."""

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from layouts import IMAGE as IMAGE
from layouts import Layouts
from modules import Operand
from node import Node
from torch import fx, nn
from torch.nn.utils.parametrize import register_parametrization

BH_ACTIVATION = 0

# Their backward passes do not need their results, which a reader may therefore overwrite.
SPARE_RESULTS = {"conv", "conv_transpose", "linear", "batch_norm", "batch_norm_inference", "add"}


class Value(NamedTuple):
    node: fx.Node
    layout: str


class Assembly(Layouts):
    def __init__(
        self,
        shapes: list[list[int]],
        nodes: list[Node],
        inputs: list[int],
        outputs: list[int],
        kinds: list[int],
    ) -> None:
        self.shapes = shapes
        self.variables: dict[int, tuple[nn.Module, str]] = {}
        self.dropouts: list[tuple[int, float, list[int]]] = []
        self.makers = {node.output: node for node in nodes}
        self.readers: dict[int, list[Node]] = defaultdict(list)
        for node in nodes:
            for tensor in node.inputs:
                self.readers[tensor].append(node)
        self.root = nn.Module()
        self.graph = fx.Graph()
        given, self.masks = self.graph.placeholder("inputs"), self.graph.placeholder("masks")
        # Tokens and masks are N x H x W, whatever their layout says.
        self.values = {tensor: Value(self.item(given, i), IMAGE) for i, tensor in enumerate(inputs)}
        self._first_input = self.values[inputs[0]].node
        self._outputs = outputs
        self._kinds = kinds
        self._shared: dict[Hashable, fx.Node] = {}

    def call(self, function: Callable[..., Any], *arguments: Any) -> fx.Node:
        return self.graph.call_function(function, arguments)

    def method(self, name: str, *arguments: Any) -> fx.Node:
        return self.graph.call_method(name, arguments)

    def item(self, whole: fx.Node, index: Any) -> fx.Node:
        return self.call(operator.getitem, whole, index)

    def shared(self, function: Callable[..., Any], *arguments: Hashable) -> fx.Node:
        """A call that is made once for all the layers that need it."""
        key = (function, arguments)
        if key not in self._shared:
            self._shared[key] = self.call(function, *arguments)
        return self._shared[key]

    def apply(self, layer: nn.Module, *arguments: fx.Node) -> fx.Node:
        name = f"layer{len(self.graph.nodes)}"
        self.root.add_module(name, layer)
        return self.graph.call_module(name, arguments)

    def layer(self, layer: nn.Module, node: Node, layout: str) -> Value:
        """Applies it to the node's first input. The other inputs become its variables."""
        self.bind(layer, node.inputs[1:])
        return Value(self.apply(layer, self.get(node.inputs[0], layout)), layout)

    def bind(self, layer: nn.Module, tensors: list[int]) -> None:
        """Tied layers share the first one's Parameter."""
        names = ("weight", "bias", "running_mean", "running_var")
        for tensor, name in zip(tensors, names, strict=False):
            shape = getattr(layer, name).shape
            first = getattr(*self.variables.setdefault(tensor, (layer, name)))
            setattr(layer, name, first)
            if first.shape != shape:  # An nn.Linear and an nn.Conv2d.
                view = nn.Sequential(nn.Flatten(), nn.Unflatten(1, shape[1:]))
                register_parametrization(layer, name, view, unsafe=True)

    def value(self, tensor: int) -> Value:
        if tensor not in self.values:
            ones = torch.ones(self.shapes[tensor]).contiguous(memory_format=torch.channels_last)
            operand = Operand(ones, trained=self._kinds[tensor] != BH_ACTIVATION)
            self.bind(operand, [tensor])
            self.values[tensor] = Value(self.apply(operand), IMAGE)
        return self.values[tensor]

    def layout(self, tensor: int) -> str:
        return self.value(tensor).layout

    def get(self, tensor: int, layout: str) -> fx.Node:
        """The tensor in that layout, which may leave out only dimensions of 1."""
        x, held = self.value(tensor)
        if held == layout:
            return x
        if self.shapes[tensor][2:] == [1, 1] or IMAGE not in (held, layout):
            return self.reshape(x, tensor, layout)
        if held == IMAGE:
            x = self.method("permute", x, 0, 2, 3, 1)
            return x if layout == "nhwc" else self.reshape(x, tensor, layout)
        x = x if held == "nhwc" else self.reshape(x, tensor, "nhwc")
        return self.method("permute", x, 0, 3, 1, 2)

    def reshape(self, x: fx.Node, tensor: int, layout: str) -> fx.Node:
        """The batch may be smaller than the graph's, so N is never written out."""
        return self.method("reshape", x, -1, *self.sizes(tensor, layout))

    def batch_size(self) -> fx.Node:
        return self.method("size", self._first_input, 0)

    def is_spare(self, tensor: int, layout: str) -> bool:
        """Whether its reader may overwrite it. In a view, that would cost autograd a copy, and
        nn.Linear returns one unless its input has two dimensions."""
        return (
            len(self.readers[tensor]) == 1
            and tensor not in self._outputs
            and tensor in self.makers
            and self.makers[tensor].op in SPARE_RESULTS
            and layout == self.layout(tensor)
            and layout in (IMAGE, "nc")
        )


Emitter = Callable[[Assembly, Node], Value]

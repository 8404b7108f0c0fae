"""The host's forward graph as the module that a person would have written for it."""

import operator
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from masks import Dropout
from torch import Tensor, fx, nn

Node = dict[str, Any]

# Their backward passes do not need their results, which a reader may therefore overwrite.
SPARE_RESULTS = {"conv", "linear", "batch_norm", "batch_norm_inference", "add"}


class HardSigmoid(nn.Module):
    def __init__(self, alpha: float, beta: float) -> None:
        super().__init__()
        self.alpha, self.beta = alpha, beta

    def forward(self, x: Tensor) -> Tensor:
        usual = abs(self.alpha - 1 / 6) < 1e-7 and self.beta == 0.5
        return F.hardsigmoid(x) if usual else F.hardtanh(self.alpha * x + self.beta, 0.0, 1.0)


class Builder:
    """Makes `module`, which takes a batch and its dropout masks."""

    def __init__(self, shapes: list[list[int]], nodes: list[Node], output: int) -> None:
        self.shapes = shapes
        self.variables: dict[int, tuple[nn.Module, str]] = {}
        self.dropouts: list[tuple[int, float, list[int]]] = []
        self._readers = Counter([output, *(i for node in nodes for i in node["inputs"])])
        self._makers = {node["output"]: node for node in nodes}
        self._root = nn.Module()
        self._graph = fx.Graph()
        self._values = {0: self._graph.placeholder("x")}
        self._masks = self._graph.placeholder("masks")
        self._flat: set[int] = set()  # Those with two dimensions.
        for node in nodes:
            self._values[node["output"]] = self._emit(node)
        result = self._values[output]
        if shapes[output][2:] == [1, 1] and output not in self._flat:
            result = self._graph.call_function(torch.flatten, (result, 1))
        self._graph.output(result)
        self.module = fx.GraphModule(self._root, self._graph)

    def _image(self, tensor: int) -> fx.Node:
        value = self._values[tensor]
        if tensor in self._flat:
            return self._graph.call_method("view", (value, -1, *self.shapes[tensor][1:]))
        return value

    def _is_spare(self, tensor: int) -> bool:
        return (
            self._readers[tensor] == 1 and self._makers.get(tensor, {}).get("op") in SPARE_RESULTS
        )

    def _parts(self, tensor: int) -> list[int]:
        """A chain of joins is written as one list, as DenseNet's is."""
        maker = self._makers.get(tensor, {})
        if maker.get("op") != "concat":
            return [tensor]
        return [part for one in maker["inputs"] for part in self._parts(one)]

    def _emit(self, node: Node) -> fx.Node:
        op, inputs, output = node["op"], node["inputs"], node["output"]
        call = self._graph.call_function
        if op == "concat":
            return call(torch.cat, ([self._image(part) for part in self._parts(output)], 1))
        if op in ("add", "multiply"):
            if op == "add" and not self._is_spare(inputs[0]):
                inputs = inputs[::-1]
            add = operator.iadd if self._is_spare(inputs[0]) else operator.add
            return call(add if op == "add" else operator.mul, tuple(map(self._image, inputs)))
        if op == "reshape":
            return call(torch.reshape, (self._values[inputs[0]], (-1, *self.shapes[output][1:])))

        layer = self._layer(node)
        name = f"layer{output}"
        self._root.add_module(name, layer)
        names = ("weight", "bias", "running_mean", "running_var")
        self.variables.update({i: (layer, names[k]) for k, i in enumerate(inputs[1:])})
        x = self._values[inputs[0]]
        if op == "linear":
            x = x if inputs[0] in self._flat else call(torch.flatten, (x, 1))
            self._flat.add(output)
        elif op == "conv" or "pool" in op or "batch_norm" in op:
            x = self._image(inputs[0])
        elif inputs[0] in self._flat:
            self._flat.add(output)
        return self._graph.call_module(name, (x, self._masks) if op == "dropout" else (x,))

    def _layer(self, node: Node) -> nn.Module:
        inputs, unread = node["inputs"], dict(node["attributes"])
        x, y = self.shapes[inputs[0]], self.shapes[node["output"]]
        spare = self._is_spare(inputs[0])

        def number(name: str, fallback: float = 0) -> float:
            return float(unread.pop(name, [fallback])[0])

        def pairs(*names: str) -> list[Any]:
            return [tuple(map(int, unread.pop(name))) for name in names]

        def conv() -> nn.Module:
            kernel = tuple(self.shapes[inputs[1]][2:])
            window = pairs("stride", "pad", "dilation")
            return nn.Conv2d(x[1], y[1], kernel, *window, int(number("groups", 1)), len(inputs) > 2)

        def average() -> nn.Module:
            kernel, stride, pad = pairs("kernel", "stride", "pad")
            if pad == (0, 0):
                whole = list(kernel) == x[2:]
                return nn.AdaptiveAvgPool2d(1) if whole else nn.AvgPool2d(kernel, stride)
            # With padding of its own, PyTorch 2.11's gradient is wrong in channels last on a GPU:
            # https://github.com/pytorch/pytorch/issues/188344
            border = nn.ZeroPad2d((pad[1], pad[1], pad[0], pad[0]))
            return nn.Sequential(border, nn.AvgPool2d(kernel, stride))

        def leaky_relu() -> nn.Module:
            slope = number("negative_slope")
            # In place, its gradient goes by the result's sign, which must then be the input's.
            return nn.LeakyReLU(slope, spare and slope > 0)

        def dropout() -> nn.Module:
            p = number("p")
            self.dropouts.append((int(number("seed")), p, x))
            return Dropout(p, len(self.dropouts) - 1)

        makers: dict[str, Callable[[], nn.Module]] = {
            "conv": conv,
            "linear": lambda: nn.Linear(x[1] * x[2] * x[3], y[1], len(inputs) > 2),
            "batch_norm": lambda: nn.BatchNorm2d(x[1], number("eps"), number("momentum")),
            "batch_norm_inference": lambda: nn.BatchNorm2d(x[1], number("eps")),
            "relu": lambda: nn.ReLU(spare),
            "clip": lambda: nn.Hardtanh(number("min"), number("max"), spare),
            "sigmoid": nn.Sigmoid,
            "silu": lambda: nn.SiLU(spare),
            "hard_sigmoid": lambda: HardSigmoid(number("alpha"), number("beta")),
            "hard_swish": lambda: nn.Hardswish(spare),
            "leaky_relu": leaky_relu,
            "gelu": lambda: nn.GELU("tanh" if number("approximate") else "none"),
            "softmax": lambda: nn.Softmax(1),
            "dropout": dropout,
            "max_pool": lambda: nn.MaxPool2d(*pairs("kernel", "stride", "pad")),
            "avg_pool": average,
            "adaptive_max_pool": lambda: nn.AdaptiveMaxPool2d(y[2:]),
            "adaptive_avg_pool": lambda: nn.AdaptiveAvgPool2d(y[2:]),
        }
        layer = makers[node["op"]]() if node["op"] in makers else None
        if layer is None or unread:
            what = f'the attribute "{min(unread)}"' if layer is not None else "this op"
            raise NotImplementedError(
                f"cannot run {node['layer']} ({node['op']}): {what} is not supported"
            )
        return layer

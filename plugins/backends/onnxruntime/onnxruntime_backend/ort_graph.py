"""An ONNX graph while it is built, and how that holds each of the host's tensors."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import onnx
from layouts import IMAGE, Layouts
from node import Node
from onnx import helper, numpy_helper

Array = Any  # Of NumPy, which has no types for the lint.
Dtype = Any

# The CUDA provider lacks kernels for some ops of later sets.
OPSET, IR_VERSION = 17, 8
CONTRIB = "com.microsoft"
# Larger constants stay out of the protobuf, which may have only 2 GiB.
MOST_INLINE_BYTES = 4096


class Value(NamedTuple):
    name: str
    layout: str
    dtype: Dtype


def element_type(dtype: Dtype) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class OnnxGraph(Layouts):
    def __init__(self, shapes: list[list[int]], variables: dict[int, Array], contrib: bool) -> None:
        """`variables` are N, C, H, W. `contrib` allows ONNX Runtime's own ops."""
        self.shapes = shapes
        self.variables = dict(variables)
        self.contrib = contrib
        self.dtype: Dtype = np.float32  # Of the node that is being written, and of its operands.
        self.values: dict[int, Value] = {}
        self.external: dict[str, Array] = {}
        self._graph = onnx.GraphProto(name="step")
        self._layer = "feed"
        self._converted: dict[tuple[int, str, Dtype], str] = {}

    def begin(self, node: Node, dtype: Dtype) -> None:
        self._layer, self.dtype = node.layer, dtype

    def ops(self, op: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        """Adds a node with `count` outputs. Its name says which layer an error is about."""
        name = f"{self._layer}/{op}_{len(self._graph.node)}"
        outputs = [f"{name}:{i}" for i in range(count)]
        self._graph.node.append(helper.make_node(op, inputs, outputs, name, **attributes))
        return outputs

    def op(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.ops(op, 1, *inputs, **attributes)[0]

    def input(self, name: str, like: Array) -> str:
        described = helper.make_tensor_value_info(name, element_type(like.dtype), like.shape)
        self._graph.input.append(described)
        return name

    def output(self, tensor: int) -> Value:
        x, layout, dtype = self.value(tensor)
        name = self.op("Identity", x)
        shape = self.dims(tensor, layout)
        self._graph.output.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return Value(name, layout, dtype)

    def _constant(self, array: Array) -> str:
        name = f"constant{len(self._graph.initializer)}"
        if array.nbytes <= MOST_INLINE_BYTES:
            self._graph.initializer.append(numpy_helper.from_array(array, name))
            return name
        self.external[name] = array
        self._graph.initializer.add(
            name=name,
            dims=array.shape,
            data_type=element_type(array.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
        ).external_data.add(key="location", value="memory")
        return name

    def reals(self, values: Any) -> str:
        return self._constant(np.asarray(values, self.dtype, order="C"))

    def integers(self, values: Any) -> str:
        return self._constant(np.asarray(values, np.int64, order="C"))

    def vectors(self, tensors: Iterable[int]) -> list[str]:
        """Variables with a value for each channel."""
        return [self.reals(self.variables[tensor].ravel()) for tensor in tensors]

    def cast(self, x: str, dtype: Dtype) -> str:
        return self.op("Cast", x, to=element_type(dtype))

    def reshape(self, x: str, shape: list[int]) -> str:
        return self.op("Reshape", x, self.integers(shape))

    def dims(self, tensor: int, layout: str) -> list[int]:
        return [self.shapes[tensor][0], *self.sizes(tensor, layout)]

    def layout(self, tensor: int) -> str:
        return IMAGE if tensor in self.variables else self.values[tensor].layout

    def value(self, tensor: int) -> Value:
        if tensor in self.variables:
            return Value(self.get(tensor, IMAGE), IMAGE, self.dtype)
        return self.values[tensor]

    def get(self, tensor: int, layout: str) -> str:
        """The tensor in the node's type and that layout, which may leave out only sizes of 1."""
        key = tensor, layout, self.dtype
        if key not in self._converted:
            self._converted[key] = self._convert(tensor, layout)
        return self._converted[key]

    def _convert(self, tensor: int, layout: str) -> str:
        dims = self.dims(tensor, layout)
        if tensor in self.variables:
            image = self.variables[tensor]
            return self.reals(
                image if layout == IMAGE else image.transpose(0, 2, 3, 1).reshape(dims)
            )
        x, held, dtype = self.values[tensor]
        x = x if dtype == self.dtype else self.cast(x, self.dtype)
        if held == layout:
            return x
        if self.shapes[tensor][2:] == [1, 1] or IMAGE not in (held, layout):
            return self.reshape(x, dims)
        if held == IMAGE:
            x = self.op("Transpose", x, perm=[0, 2, 3, 1])
            return x if layout == "nhwc" else self.reshape(x, dims)
        x = x if held == "nhwc" else self.reshape(x, self.dims(tensor, "nhwc"))
        return self.op("Transpose", x, perm=[0, 3, 1, 2])

    def serialized(self) -> bytes:
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(CONTRIB, 1)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=IR_VERSION)
        return bytes(model.SerializeToString())


# Writes a node, and returns its result's name and layout.
Emitter = Callable[[OnnxGraph, Node], tuple[str, str]]

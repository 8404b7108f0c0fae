"""Writing small ONNX graphs by hand, and holding the program to ONNX Runtime."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from program import InFolder

RANDOM = np.random.default_rng(0)
onnxruntime.set_default_logger_severity(4)


def noise(*shape: int) -> Any:
    return RANDOM.standard_normal(shape, np.float32)


class Graph:
    """`g.Conv(x, filter, strides=[2, 2])` adds a node, and returns the name of its result.

    An argument that is no name is stored in the file, once however often it is given.
    """

    def __init__(self, opset: int = 18) -> None:
        self.opset = opset
        self.inputs: list[Any] = []
        self.nodes: list[Any] = []
        self.stored: dict[int, tuple[Any, Any]] = {}

    def input(self, name: str, *shape: int | str, kind: int = onnx.TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def name_of(self, given: Any) -> Any:
        if isinstance(given, str):
            return given
        array = np.asarray(given)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        tensor = numpy_helper.from_array(array, f"stored{len(self.stored)}")
        return self.stored.setdefault(id(given), (given, tensor))[1].name

    def __getattr__(self, op: str) -> Callable[..., Any]:
        def add(*inputs: Any, results: int = 1, **attributes: Any) -> Any:
            names = [f"{op}{len(self.nodes)}_{i}" for i in range(results)]
            given = [self.name_of(one) for one in inputs]
            self.nodes.append(helper.make_node(op, given, names, **attributes))
            return names if results > 1 else names[0]

        return add

    def save(self, file: Path, outputs: Sequence[str]) -> None:
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        tensors = [tensor for _, tensor in self.stored.values()]
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, tensors)
        opsets = [helper.make_opsetid("", self.opset)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), file)


class WithModel(InFolder):
    """The model is net.onnx, in the test's folder."""

    def save(self, graph: Graph, *outputs: str) -> None:
        graph.save(self.folder / "net.onnx", outputs)

    def predict(self, *inputs: Any, code: int = 0) -> str:
        files = [f"x{i}.npy" for i in range(len(inputs))]
        for file, values in zip(files, inputs, strict=True):
            np.save(self.folder / file, values)
        return self.call("predict", "net.onnx", *files, "y.npy", "--force", code=code)

    def check_outputs(self, *inputs: Any) -> None:
        self.predict(*inputs)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(self.folder / "net.onnx", options)
        names = [one.name for one in session.get_inputs()]
        for i, wanted in enumerate(session.run(None, dict(zip(names, inputs, strict=True)))):
            with self.subTest(session.get_outputs()[i].name):
                got = np.load(self.folder / (f"y.{i}.npy" if i > 0 else "y.npy"))
                self.assertEqual(got.shape, wanted.shape)
                # Against what differs between the samples, since a bias alone could match.
                spread = np.linalg.norm(wanted - wanted.mean(0 if len(wanted) > 1 else None))
                self.assertLess(np.linalg.norm(got - wanted), 1e-4 * spread)

    def described(self) -> Any:
        return json.loads(self.call("describe", "net.onnx", "--json"))

    def ops(self) -> Counter[str]:
        return Counter(layer["op"] for layer in self.described()["layers"])

    def refusal(self) -> str:
        return self.call("describe", "net.onnx", code=2).split("net.onnx: ", 1)[1].strip()

    def said(self) -> str:
        """What the last cell printed, without its line breaks."""
        return " ".join(self.printed.split())

    def cell(self, **settings: Any) -> Any:
        usual: dict[str, Any] = {"model": "net.onnx", "backend": "onednn", "batch": 4}
        return self.cells(**usual | settings)[0]

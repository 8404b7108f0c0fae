"""Finds the nodes of the host's graph that a kernel takes."""

import importlib.util
import inspect
from collections import Counter
from dataclasses import dataclass
from typing import Any, get_args

from .declaration import Attribute, Kernel, Node, Operand, Precision, View

DTYPES = ("fp32", "fp16", "bf16", "fp64", "int32", "uint8")  # By bh_dtype.
INTERNAL, GRADIENT = 0, 4  # Roles.


class Declined(Exception):
    """The ops are the kernel's, but it does not take them."""


@dataclass(frozen=True)
class Argument:
    tensor: int
    operand: Operand
    written: bool


@dataclass(frozen=True)
class Match:
    kernel: Kernel
    layer: str
    arguments: tuple[Argument | None, ...]
    keywords: dict[str, Any]


def operand_of(tensor: dict[str, Any], view: View) -> Operand:
    shape, strides = tensor["shape"], tensor["strides"]
    axes = (0, 1, 2, 3) if view == "nchw" else (0, 2, 3, 1)
    dtype = DTYPES[tensor["dtype"]]
    if view != "rows":
        return Operand(tuple(shape[i] for i in axes), tuple(strides[i] for i in axes), dtype)
    long_axes = [i for i in (3, 2, 0) if shape[i] > 1] or [3]
    rows, row_stride = 1, strides[long_axes[0]]
    for i in long_axes:
        if strides[i] != rows * row_stride:
            raise Declined(f"the rows of {tensor['name']} are not evenly spaced")
        rows *= shape[i]
    return Operand((rows, shape[1]), (row_stride, strides[1]), dtype)


def attributes_of(nodes: list[dict[str, Any]]) -> dict[str, Attribute]:
    """In a fused run they are named conv_stride, and for a second conv, conv2_stride."""
    found: dict[str, Attribute] = {}
    seen: Counter[str] = Counter()
    for node in nodes:
        op = node["op"]
        seen[op] += 1
        prefix = "" if len(nodes) == 1 else f"{op}_" if seen[op] == 1 else f"{op}{seen[op]}_"
        for name, values in node["attributes"].items():
            numbers = [int(x) if abs(x) < 2**53 and x % 1 == 0 else x for x in map(float, values)]
            found[prefix + name] = numbers[0] if len(numbers) == 1 else tuple(numbers)
    return found


def require_support(kernel: Kernel, node: Node, on_gpu: bool) -> None:
    dtypes = [operand.dtype for operand in (*node.inputs, *node.outputs) if operand]
    real = next((dtype for dtype in dtypes if dtype not in ("int32", "uint8")), None)
    if real is not None and real not in kernel.dtypes:
        hint = "" if real not in get_args(Precision) else ", which is not among its dtypes"
        raise Declined(f"the type is {real}{hint}")
    if kernel.arrays == "numpy" and on_gpu:
        raise Declined("NumPy needs the CPU (the backend's option device: cpu, or --device cpu)")
    if kernel.arrays == "numpy" and "bf16" in dtypes and not importlib.util.find_spec("ml_dtypes"):
        raise Declined("NumPy has no bf16 without the package ml_dtypes")


class Graph:
    def __init__(self, tensors: list[Any], nodes: list[Any], on_gpu: bool, tf32: bool) -> None:
        self.tensors, self.nodes, self.on_gpu, self.tf32 = tensors, nodes, on_gpu, tf32
        self.reads = Counter(tensor for node in nodes for tensor in node["inputs"])

    def run_at(self, first: int, ops: tuple[str, ...]) -> list[Any]:
        """The nodes, if they are these ops in one pass and each shares a tensor with an earlier."""
        nodes = self.nodes[first : first + len(ops)]
        if tuple(node["op"] for node in nodes) != ops:
            return []
        touched = set(nodes[0]["inputs"])
        for node in nodes:
            if node["phase"] != nodes[0]["phase"] or touched.isdisjoint(node["inputs"]):
                return []
            touched.update(node["inputs"], node["outputs"])
        return nodes

    def arguments_of(
        self, nodes: list[Any], view: View
    ) -> tuple[list[Argument], list[Argument | None]]:
        """The inputs and the outputs. What an op updates in place is among the inputs alone."""
        written = {tensor for node in nodes for tensor in node["outputs"]}
        own_reads = Counter(tensor for node in nodes for tensor in node["inputs"])

        def argument(tensor: int) -> Argument:
            return Argument(tensor, operand_of(self.tensors[tensor], view), tensor in written)

        def is_hidden(tensor: int) -> bool:
            internal: bool = self.tensors[tensor]["role"] == INTERNAL
            return internal and 0 < self.reads[tensor] == own_reads[tensor]

        inputs: list[Argument] = []
        results: list[int] = []
        for node in nodes:
            inputs += [argument(tensor) for tensor in node["inputs"] if tensor not in results]
            results += [tensor for tensor in node["outputs"] if tensor not in node["inputs"]]
        return inputs, [None if is_hidden(tensor) else argument(tensor) for tensor in results]

    def match(self, kernel: Kernel, nodes: list[Any]) -> Match:
        """Raises Declined, with the reason."""
        inputs, outputs = self.arguments_of(nodes, kernel.view)
        node = Node(
            nodes[0]["layer"],
            tuple(one.operand for one in inputs),
            tuple(one.operand if one else None for one in outputs),
            attributes_of(nodes),
        )
        require_support(kernel, node, self.on_gpu)
        signature = inspect.signature(kernel.function)
        keywords: dict[str, Any] = dict(node.attributes)
        if "allow_tf32" in signature.parameters:
            keywords["allow_tf32"] = self.tf32
        try:
            signature.bind(*inputs, *outputs, **keywords)
        except TypeError as error:
            names = [f"input{i + 1}" for i in range(len(inputs))]
            names += [f"output{i + 1}" for i in range(len(outputs))]
            names += ["*", *node.attributes] if node.attributes else []
            raise Declined(f"it would need the parameters ({', '.join(names)}): {error}") from None
        if kernel.when is not None and not kernel.when(node):
            raise Declined("its `when` is false")
        return Match(kernel, node.layer, (*inputs, *outputs), keywords)

    def claim(self, kernels: list[Kernel]) -> tuple[dict[int, Match], dict[str, str]]:
        """The matches by their first node, and why each run of ops that has none was declined.

        The longest run wins, and among equals the kernel that is declared first.
        """
        matches: dict[int, Match] = {}
        reasons = {kernel.ops: "" for kernel in kernels}
        by_length = sorted(kernels, key=lambda kernel: -len(kernel.ops))
        free_from = 0
        for first in range(len(self.nodes)):
            for kernel in by_length:
                if not (nodes := self.run_at(first, kernel.ops)):
                    continue
                try:
                    if first < free_from:
                        raise Declined("another kernel has taken it")
                    matches[first] = self.match(kernel, nodes)
                    free_from = first + len(nodes)
                except Declined as why:
                    reason = f"{kernel.name} declines {nodes[0]['layer']}, since {why}"
                    reasons[kernel.ops] = reasons[kernel.ops] or reason
        used = {match.kernel.ops for match in matches.values()}
        return matches, {" + ".join(ops): why for ops, why in reasons.items() if ops not in used}

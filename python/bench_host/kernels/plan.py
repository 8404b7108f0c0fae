"""One call of a kernel, as the host runs it in every step."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

from .arrays import numpy_array, torch_tensor
from .matching import GRADIENT, Argument, Graph, Match

ALIGNMENT = 256


@functools.cache
def capture_pool(gpu: int) -> Any:
    """For the temporaries of captured calls, whose addresses a replay uses long after they are
    freed. In torch's common pool they could be released, or go to a tensor that lives on."""
    import torch

    if not torch.cuda.is_available():
        raise RuntimeError(f"torch {torch.__version__} cannot use CUDA")
    torch.cuda.synchronize(gpu)  # For what the file started on another stream as it was imported.
    return torch.cuda.MemPool()


@contextlib.contextmanager
def on_stream(stream: int, gpu: int, tf32: bool) -> Iterator[None]:
    """Torch, and Triton with it, launch on the host's stream."""
    import torch

    pool = capture_pool(gpu)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.cuda.stream(torch.cuda.ExternalStream(stream, device=gpu)))
        if torch.cuda.is_current_stream_capturing():
            stack.enter_context(torch.cuda.use_mem_pool(pool, gpu))
        yield


class Plan:
    """A kernel always overwrites. To add to a gradient, it writes to the workspace instead."""

    def __init__(self, graph: Graph, match: Match, gpu: int | None) -> None:
        self.match, self.gpu, self.tf32 = match, gpu, graph.tf32
        self.buffers_type = ctypes.c_uint64 * len(graph.tensors)
        self.offsets: dict[int, int] = {}  # Of the gradients' places in the workspace.
        self.workspace_bytes = 0
        for index, tensor in enumerate(graph.tensors):
            if tensor["role"] == GRADIENT:
                self.offsets[index] = self.workspace_bytes
                self.workspace_bytes += -(-tensor["bytes"] // ALIGNMENT) * ALIGNMENT
        self.bound_to: tuple[bytes, int] | None = None
        self.arrays: list[Any] = []
        self.terms: dict[int, Any] = {}  # By the gradient's position among the arrays.

    def array(self, argument: Argument, address: int) -> Any:
        if self.match.kernel.arrays == "numpy":
            return numpy_array(address, argument.operand, argument.written)
        return torch_tensor(address, argument.operand, self.gpu)

    def bind(self, buffers: Any, workspace: int) -> None:
        arguments = self.match.arguments
        self.arrays = [one and self.array(one, buffers[one.tensor]) for one in arguments]
        self.terms = {
            position: self.array(one, workspace + self.offsets[one.tensor])
            for position, one in enumerate(arguments)
            if one and one.tensor in self.offsets
        }

    def call(self, buffers_address: int, workspace: int, add: bool) -> None:
        buffers = self.buffers_type.from_address(buffers_address)
        if (addresses := (bytes(buffers), workspace)) != self.bound_to:
            self.bind(buffers, workspace)
            self.bound_to = addresses
        terms = self.terms if add else {}
        arrays = [terms.get(position, array) for position, array in enumerate(self.arrays)]
        self.match.kernel.function(*arrays, **self.match.keywords)
        for position, term in terms.items():
            self.arrays[position] += term

    def run(self, buffers_address: int, workspace: int, stream: int, add: bool) -> None:
        if self.gpu is None:
            self.call(buffers_address, workspace, add)
        else:
            with on_stream(stream, self.gpu, self.tf32):
                self.call(buffers_address, workspace, add)

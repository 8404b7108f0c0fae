"""The plugin's requests, each a method. Arrays come first, and then the request's fields."""

import mmap
import os
import platform
import time
from itertools import pairwise
from typing import Any

import numpy as np
import onnxruntime as ort
from layouts import IMAGE
from ort_feed import Feed
from ort_graph import Array, OnnxGraph
from ort_network import add_network
from ort_providers import Providers, short_name

Json = dict[str, Any]
Piece = tuple[int, int, int, int]  # A tensor, its first row, how many rows, and their offset.


class Session:
    """One set of weights, with every input and output bound to memory on the device."""

    def __init__(self, server: "Server") -> None:
        self.graph = net = server.onnx_graph()
        self.layouts = {tensor: net.output(tensor) for tensor in server.outputs}
        self.session = server.providers.session(
            net.serialized(), net.external, server.deterministic
        )
        self.binding = self.session.io_binding()
        self.chosen = {name: server.place(x) for name, x in server.feed.first_choices().items()}
        for name, value in (server.resident | self.chosen).items():
            self.binding.bind_ortvalue_input(name, value)
        self.outputs = {}
        for tensor, (name, layout, dtype) in self.layouts.items():
            self.outputs[tensor] = server.place(np.zeros(net.dims(tensor, layout), dtype))
            self.binding.bind_ortvalue_output(name, self.outputs[tensor])
        # The first runs size its arena, choose cuDNN's engines and capture a CUDA graph.
        for _ in range(3 if server.providers.on_gpu else 1):
            self.session.run_with_iobinding(self.binding)

    def run(self, choices: dict[str, Array], rows: slice) -> None:
        """Waits for the device."""
        for name, value in self.chosen.items():
            value.update_inplace(choices[name][rows])
        self.session.run_with_iobinding(self.binding)

    def output(self, tensor: int) -> Array:
        """With channels innermost."""
        values = self.outputs[tensor].numpy()
        return values.transpose(0, 2, 3, 1) if self.layouts[tensor].layout == IMAGE else values


class Server:
    def __init__(
        self, device: str, index: int, provider: str, provider_options: str, threads: int
    ) -> None:
        self.providers = Providers(provider, provider_options, device, index, threads)
        self.device = device, index if self.providers.on_gpu else 0
        self.session: Session | None = None

    def describe(self) -> Json:
        return {
            "onnxruntime": ort.__version__,
            "provider": " ".join(map(short_name, self.providers.names)),
            "threads": str(self.providers.threads),
            "python": platform.python_version(),
        }

    def load(
        self,
        *data: bytearray,
        graph: Json,
        inputs: list[int],
        outputs: list[int],
        settings: dict[str, str],
        deterministic: bool,
        images: Json | None,
        columns: list[Json],
        streams: bool = False,
    ) -> Json:
        """`data` has the training set's arrays, and then the test set's."""
        if settings["task"] != "inference":
            raise NotImplementedError(f"its only task is inference, not {settings['task']}")
        if streams and self.providers.on_gpu:
            raise NotImplementedError("it streams no data to a GPU. Raise data.resident_mib")
        self.providers.set_precision(settings["precision"])
        if self.providers.on_gpu:
            self.providers.require_gpu()
        self.graph, self.outputs = graph, outputs
        self.settings, self.deterministic = settings, deterministic
        shapes = graph["shapes"]
        self.feed = Feed(data[: len(data) // 2], images, columns, {x: shapes[x] for x in inputs})
        self.resident = {name: self.place(x) for name, x in self.feed.resident().items()}
        read = {tensor for node in graph["nodes"] for tensor in node["inputs"]} | {*outputs}
        variables = read - {*inputs} - {node["output"] for node in graph["nodes"]}
        self.variables = {
            tensor: np.zeros(np.take(shapes[tensor], [0, 2, 3, 1]), np.float32)
            for tensor in variables
        }
        return {
            "replays": self.providers.replays,
            "emulated": settings["precision"] == "fp16" and not self.providers.on_gpu,
            "held": 0,
            "peak": 0,
            "variables": list(self.variables),
        }

    def place(self, array: Array) -> ort.OrtValue:
        return ort.OrtValue.ortvalue_from_numpy(array, *self.device)

    def onnx_graph(self) -> OnnxGraph:
        variables = {tensor: x.transpose(0, 3, 1, 2) for tensor, x in self.variables.items()}
        net = OnnxGraph(self.graph["shapes"], variables, self.providers.has_contrib_ops)
        self.feed.add_to(net)
        add_network(net, self.graph["nodes"], self.settings)
        return net

    def _current_session(self) -> Session:
        """ONNX Runtime folds and packs the weights, so new weights need a new session."""
        self.session = self.session or Session(self)
        return self.session

    def share(self, file: int, size: int) -> None:
        self.window = np.frombuffer(mmap.mmap(file, size), np.float32)
        os.close(file)

    def _rows(self, whole: Array, piece: Piece) -> tuple[Array, Array]:
        """The piece's part of `whole`, and its place in the window."""
        _, first, count, offset = piece
        rows = whole[first : first + count]
        return rows, self.window[offset : offset + rows.size].reshape(rows.shape)

    def write(self, pieces: list[Piece], used: int) -> None:
        self.session = None
        for piece in pieces:
            np.copyto(*self._rows(self.variables[piece[0]], piece))

    def read(self, pieces: list[Piece], used: int, gradient: bool) -> Json:
        """Answers with the tensors that have no such values."""
        absent = []
        for piece in pieces:
            whole = self.variables.get(piece[0])
            if self.session and piece[0] in self.outputs:
                whole = self.session.output(piece[0])
            if whole is None or gradient:
                absent.append(piece[0])
            else:
                rows, place = self._rows(whole, piece)
                np.copyto(place, rows)
        return {"absent": absent}

    def restart(self) -> None:
        self._current_session()

    def run(
        self,
        samples: bytearray,
        evaluate: bool,
        batches: list[int],
        counts: list[int],
        **state: float | str,
    ) -> Json:
        """`counts` starts with the lead-in. Without `samples`, it takes the last call's."""
        batch = self.feed.batch
        if evaluate or set(batches) != {batch}:
            raise NotImplementedError("it runs only whole batches, and scores none")
        if samples:
            self.choices = self.feed.choices(np.frombuffer(samples, np.int64).reshape(-1, 5))
        session, done = self._current_session(), 0
        marks = [time.perf_counter()]
        for count in counts:
            for _ in range(count * len(batches)):
                session.run(self.choices, slice(done, done + batch))
                done += batch
            marks.append(time.perf_counter())
        wall_ms = 1000 * (marks[-1] - marks[0])
        nothing = dict.fromkeys(("loss_sum", "correct", "skipped", "updates", "clean_streak"), 0)
        return {
            "ms": [1000 * (end - begin) for begin, end in pairwise(marks[1:])],
            # A call waits for the GPU, so the time that it takes to launch is not known.
            "enqueue_ms": 0 if self.providers.on_gpu else wall_ms / sum(counts),
            "wall_ms": wall_ms,
            "intervals": [nothing | {"loss_scale": state["loss_scale"]}] * len(counts),
        }

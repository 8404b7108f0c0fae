"""The plugin's requests, each a method. Arrays come first, and then the request's fields."""

import math
import os
import platform
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from feed import Batch
from feed_loader import Data, FeedLoader
from masks import Masks
from network import Builder
from replay import Replay
from step import Forward, Step, StepResult
from torch import Tensor, nn
from update import Update
from window import Piece, Window, place_of

Json = dict[str, Any]
TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}


def json_of(real: float) -> float | str:
    """JSON has no numbers that are not finite."""
    return real if math.isfinite(real) else str(real)


def set_precision(settings: dict[str, str], deterministic: bool) -> None:
    tf32 = settings["precision"] == "tf32"
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
    torch.backends.cudnn.benchmark = not deterministic
    if deterministic:
        os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
        torch.use_deterministic_algorithms(True)


class Server:
    def __init__(self, device: str, index: int, mode: str) -> None:
        self.on_gpu = device == "cuda"
        if self.on_gpu and not torch.cuda.is_available():
            raise NotImplementedError(f"PyTorch {torch.__version__} cannot use the GPU")
        if self.on_gpu:
            torch.cuda.set_device(index)
        self.device = torch.device(device)
        self.mode = mode
        self.freezes = self.frozen_is_stale = False

    def describe(self) -> Json:
        about = {"pytorch": torch.__version__, "python": platform.python_version()}
        if self.on_gpu:
            number = torch.backends.cudnn.version()
            about["cudnn"] = f"{number // 10000}.{number // 100 % 100}.{number % 100}"
        return about

    def load(
        self,
        *data: Data,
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
        if settings["grad_reset"] not in ("set_to_none", "zero"):
            raise NotImplementedError("it resets gradients by set_to_none or by zero")
        self._require(settings["precision"])
        set_precision(settings, deterministic)
        self.built = Builder(graph["shapes"], graph["nodes"], inputs, outputs, graph["kinds"])
        self.outputs = outputs

        half = TYPES.get(settings["precision"])
        stored = half if half and settings["amp"] != "O1" else torch.float32
        module = self._place(self.built.module, stored, settings)
        self.batches = [graph["shapes"][0][0]] * int(settings["accumulate_steps"])
        shapes = [graph["shapes"][tensor] for tensor in inputs]
        staged = sum(self.batches) + 1 if streams else None  # An epoch's last may have one more.
        loader = FeedLoader(
            images, columns, shapes, stored, self.mode != "eager", self.device, staged
        )
        self.feeds = [
            loader.load(data[: len(data) // 2], Masks(self.built.dropouts, self.device), True),
            loader.load(data[len(data) // 2 :], Masks([], self.device), False),
        ]
        variables = {tensor: self._variable(tensor) for tensor in self.built.variables}
        self.update = Update(variables, settings, self.mode, self.device)
        self.step = Step(module, self.update, settings, half if settings["amp"] == "O1" else None)
        self.freezes = self.mode in ("compiled", "tuned") and settings["task"] == "inference"
        peak = self._prepare(self._forward())
        has_bf16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
        native = self.on_gpu or half is None or (half == torch.bfloat16 and has_bf16)
        return {
            "replays": isinstance(self.full_step, Replay),
            "emulated": not native,
            "held": torch.cuda.memory_reserved() if self.on_gpu else 0,
            "peak": peak,
            "variables": list(self.built.variables),
        }

    def _require(self, precision: str) -> None:
        """PyTorch would compute tf32 as fp32, and emulate bf16 without compiling it."""
        if precision == "tf32" and not self.on_gpu:
            raise NotImplementedError("a CPU has no TF32")
        if precision in ("tf32", "bf16") and self.on_gpu:
            major, minor = torch.cuda.get_device_capability()
            if major < 8:
                raise NotImplementedError(
                    f"{precision} needs compute capability 8.0, and this GPU has {major}.{minor}"
                )

    def _forward(self) -> Forward:
        """The network and its loss, in the mode's form."""
        if self.mode in ("eager", "graph"):
            return self.step.forward
        # The compiler's cache on disk knows whether autocast is on, but not to which type.
        torch.compiler.config.cache_key_tag += f" autocast to {self.step.half}"
        tuned = self.mode == "tuned"
        if tuned and self.on_gpu:
            torch.backends.cudnn.benchmark_limit = (
                32  # Of engines that it times. The default is 10.
            )
        if self.freezes:
            from torch._inductor import config

            config.freezing = True
        compiled: Forward = torch.compile(
            self.step.forward, mode="max-autotune-no-cudagraphs" if tuned else None
        )
        return compiled

    def _refreeze(self) -> None:
        """Freezing folds the weights into the compiled step, so new ones need a new step."""
        if self.frozen_is_stale:
            self.frozen_is_stale = False
            torch.compiler.reset()
            self._prepare(self._forward())

    def _place(self, module: nn.Module, dtype: torch.dtype, settings: dict[str, str]) -> nn.Module:
        for layer in module.to(self.device).children():
            if settings["amp"] == "O3" or not isinstance(layer, nn.BatchNorm2d):
                layer.to(dtype)
        if self.mode != "eager":
            module.to(memory_format=torch.channels_last)
        return module.train(settings["task"] != "inference")

    def _tensor(self, data: bytearray, dtype: torch.dtype) -> Tensor:
        return torch.frombuffer(data, dtype=dtype).to(self.device)

    def _prepare(self, forward: Forward) -> int:
        """Tunes, compiles and captures. Returns a step's peak memory, without the data sets."""

        draw: Callable[[Tensor], Batch] = self.feeds[0].batch

        def run(indices: Tensor) -> StepResult:
            return self.step.run(forward, draw, indices.split(self.batches))

        indices = self.feeds[0].batch_indices(
            torch.zeros(sum(self.batches), 5, dtype=torch.int64, device=self.device)
        )
        self.full_step: Callable[[Tensor], StepResult] = run
        run(indices)
        if not self.on_gpu:
            return 0
        torch.cuda.empty_cache()  # Of tuning's workspaces, for the cells that run beside this one.
        torch.cuda.reset_peak_memory_stats()
        run(indices)
        peak = torch.cuda.max_memory_allocated()
        if self.mode == "eager":
            # Its step waits for the host, and drawing our batches and masks must not add to that.
            draw = Replay(draw, indices[: self.batches[0]])
        else:
            self.full_step = replay = Replay(run, indices)
            replay.result.gradients = {weight: weight.grad for weight in self.update.weights}
        return int(peak - sum(feed.bytes() for feed in self.feeds))

    def share(self, file: int, size: int) -> None:
        self.window = Window(file, size, self.device)

    def _variable(self, tensor: int) -> Tensor:
        return getattr(*self.built.variables[tensor])

    def _rows(self, whole: Tensor, piece: Piece) -> Tensor:
        """The piece's part of `whole`, channels last. For a variable, it is a view."""
        tensor, first, count, _ = piece
        rows = whole.detach().reshape(self.built.shapes[tensor])[first : first + count]
        return rows.permute(0, 2, 3, 1)

    def write(self, pieces: list[Piece], used: int) -> None:
        self.frozen_is_stale = self.freezes
        with self.window.incoming(used) as values:
            for piece in pieces:
                variable = self._variable(piece[0])
                for whole in {variable, self.update.masters.get(variable, variable)}:
                    rows = self._rows(whole, piece)
                    rows.copy_(place_of(piece, rows, values))

    def _find(self, tensor: int, gradient: bool) -> Tensor | None:
        if tensor not in self.built.variables:
            outputs = dict(zip(self.outputs, self.left.outputs, strict=False))
            return self.left.input_gradient if gradient else outputs.get(tensor)
        variable = self._variable(tensor)
        found = self.update.masters.get(variable, variable)
        return self.left.gradients.get(found, found.grad) if gradient else found

    def read(self, pieces: list[Piece], used: int, gradient: bool) -> Json:
        """Answers with the tensors that have no such values."""
        absent = []
        with self.window.outgoing(used) as values:
            for piece in pieces:
                whole = self._find(piece[0], gradient)
                if whole is None:
                    absent.append(piece[0])
                    continue
                rows = self._rows(whole, piece)
                place = place_of(piece, rows, values).copy_(rows)
                if gradient and (piece[0] == 0 or not self.update.trains):
                    place /= self.first_scale
                elif gradient:
                    place *= self.update.clip_divisor
        return {"absent": absent}

    def restart(self) -> None:
        self._refreeze()
        self.update.restart()

    def _runner(self, evaluate: bool, batches: list[int]) -> Callable[[Tensor], Any]:
        """An epoch's last step and evaluation are not worth compiling or capturing."""
        if evaluate:
            test = self.feeds[1]
            return lambda rows: self.step.evaluate(test.weighted_views, test.parts(rows, batches))
        if batches == self.batches:
            return self.full_step
        draw = self.feeds[0].batch
        return lambda indices: self.step.run(self.step.forward, draw, indices.split(batches))

    def _mark(self) -> tuple[Any, Tensor]:
        update = self.update
        counters = (
            self.step.loss_sum,
            self.step.correct,
            update.skipped,
            update.scale,
            update.clean_streak,
        )
        figures = torch.stack([counter.double() for counter in counters])
        if not self.on_gpu:
            return time.perf_counter(), figures
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event, figures

    def run(
        self,
        samples: bytearray,
        evaluate: bool,
        batches: list[int],
        counts: list[int],
        **state: float | str,
    ) -> Json:
        """`counts` starts with the lead-in. Without `samples`, it takes the last call's."""
        self._refreeze()
        if samples:
            drawn = self._tensor(samples, torch.int64).view(-1, 5)
            self.indices = self.feeds[evaluate].batch_indices(drawn)
        stream = None if evaluate else self.feeds[0].stream
        steps = (
            stream.parts(self.indices, sum(batches))
            if stream
            else iter(self.indices.split(sum(batches)))
        )
        scale = float(state["loss_scale"])
        self.first_scale = scale if self.update.scales else 1.0
        self.update.set_scale(self.first_scale)
        self.update.clean_streak.fill_(int(state["clean_streak"]))
        self.update.set_learning_rate(float(state["learning_rate"]), int(state["step"]))
        for counter in (self.step.loss_sum, self.step.correct, self.update.skipped):
            counter.zero_()
        run_step = self._runner(evaluate, batches)
        wait = torch.cuda.synchronize if self.on_gpu else lambda: None
        marks = [self._mark()]
        wait()

        began = time.perf_counter()
        enqueue, done = math.inf, 0
        for count in counts:
            for _ in range(count):
                self.left = run_step(next(steps))
                done += 1
                enqueue = min(enqueue, (time.perf_counter() - began) / done)
            marks.append(self._mark())
        wait()
        wall = time.perf_counter() - began

        times = [
            a.elapsed_time(b) if self.on_gpu else 1000 * (b - a)
            for (a, _), (b, _) in pairwise(marks[1:])
        ]
        figures = [mark.tolist() for _, mark in marks]
        updates = self.update.trains and not evaluate
        return {
            **({"input_wait_ms": stream.waited_ms()} if stream else {}),
            "ms": times,
            "enqueue_ms": 1000 * enqueue,
            "wall_ms": 1000 * wall,
            "intervals": [
                {
                    "loss_sum": json_of(now[0] - before[0]),
                    "correct": int(now[1] - before[1]),
                    "skipped": int(now[2] - before[2]),
                    "updates": count - int(now[2] - before[2]) if updates else 0,
                    "loss_scale": json_of(now[3] if self.update.dynamic else scale),
                    "clean_streak": int(now[4]),
                }
                for count, (before, now) in zip(counts, pairwise(figures), strict=True)
            ],
        }

"""Execution providers: which ones a cell asks for, and sessions that use no other."""

import ctypes
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnxruntime as ort
from layouts import IMAGE
from ort_graph import Array, OnnxGraph, Value

SUFFIX = "ExecutionProvider"
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
ON_GPU = {CUDA, "TensorrtExecutionProvider", "NvTensorRTRTXExecutionProvider"}
ERRORS_ONLY = 3
NO_FALLBACK = "fallback to CPU EP"  # From the error for a session that would need it.


def short_name(provider: str) -> str:
    return provider.lower().removesuffix(SUFFIX.lower())


def find_provider(name: str) -> str:
    available = {short_name(provider): provider for provider in ort.get_available_providers()}
    if short_name(name) not in available:
        advice = ". Install onnxruntime-gpu, or set the backend's device to cpu"
        raise NotImplementedError(
            f'ONNX Runtime {ort.__version__} has no provider "{name}", only '
            f"{', '.join(available)}{advice if short_name(name) == 'cuda' else ''}"
        )
    return str(available[short_name(name)])


def compute_capability(index: int) -> int:
    """Its major part. The providers compute tf32 as fp32 on a GPU that has none."""
    driver, major, attribute = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), 75
    driver.cuInit(0)
    driver.cuDeviceGetAttribute(ctypes.byref(major), attribute, index)
    return major.value


@contextmanager
def captured_log(lines: list[str]) -> Iterator[None]:
    """ONNX Runtime tells why a provider did not start only on its standard error."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        saved = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
            log.seek(0)
            lines += re.sub(r"\x1b\[[\d;]*m|\d{4}-\S+ \S+ \[[^]]*\] ", "", log.read()).splitlines()


class Providers:
    def __init__(self, names: str, options: str, device: str, index: int, threads: int) -> None:
        """`names` and `options` are the plugin's options."""
        wanted = names.replace(",", " ").split() or ["auto"]
        wanted = [device if name == "auto" else name for name in wanted]
        self.names = [find_provider(name) for name in wanted]
        self.on_gpu, self.index, self.threads = self.names[0] in ON_GPU, index, threads
        if self.on_gpu != (device == "cuda"):
            raise NotImplementedError(
                f"the provider {wanted[0]} does not run on the device {device}. Set the backend's "
                f"device to {'cuda' if self.on_gpu else 'cpu'}"
            )
        if any("=" not in option for option in options.split()):
            raise ValueError(f'provider_options must be NAME=VALUE ..., but is "{options}"')
        self.given = dict(option.split("=", 1) for option in options.split())
        self.options: list[dict[str, str]] = []
        if self.on_gpu:
            ort.preload_dlls()  # Finds CUDA's libraries in NVIDIA's wheels.

    @property
    def has_contrib_ops(self) -> bool:
        return self.names[0] in (CPU, CUDA)

    @property
    def replays(self) -> bool:
        return self.options[0].get("enable_cuda_graph") == "1"

    def set_precision(self, precision: str) -> None:
        if precision == "bf16":
            raise NotImplementedError("ONNX Runtime's convolutions take no bf16. Use fp16")
        if precision == "tf32" and not self.on_gpu:
            raise NotImplementedError("a CPU has no TF32")
        if precision == "tf32" and compute_capability(self.index) < 8:
            raise NotImplementedError("tf32 needs compute capability 8.0")
        if precision != "tf32":
            os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # TensorRT's provider has no option for it.
        self.options = [
            {"device_id": str(self.index)} if name in ON_GPU else {} for name in self.names
        ]
        if self.names == [CUDA]:
            self.options[0]["enable_cuda_graph"] = "1"
        if CUDA in self.names:
            self.options[self.names.index(CUDA)]["use_tf32"] = str(int(precision == "tf32"))
        self.options[0] |= self.given

    def require_gpu(self) -> None:
        """Before anything is put in its memory, which would fail without saying why."""
        net = OnnxGraph([[1, 1, 1, 1]], {}, False)
        x = net.input("x", np.zeros(net.shapes[0], np.float32))
        net.values[0] = Value(net.op("Relu", x), IMAGE, np.float32)
        net.output(0)
        self.session(net.serialized(), {}, False)

    def session(
        self, model: bytes, constants: dict[str, Array], deterministic: bool
    ) -> ort.InferenceSession:
        """The arrays in `constants` must outlive it."""
        options = ort.SessionOptions()
        options.log_severity_level = ERRORS_ONLY
        options.intra_op_num_threads = self.threads
        options.use_deterministic_compute = deterministic
        # Its threads spin within a step. After one, they would take cores from the next cell.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if CPU not in self.names:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        values = [ort.OrtValue.ortvalue_from_numpy(array) for array in constants.values()]
        if values:
            options.add_external_initializers(list(constants), values)
        log: list[str] = []
        try:
            with captured_log(log):
                made = ort.InferenceSession(
                    model, options, self.names, self.options, enable_fallback=False
                )
        except RuntimeError as error:  # Errors in the model have classes of their own.
            raise self._refusal("did not start", [str(error)]) from error
        except Exception as error:
            if NO_FALLBACK in str(error):
                raise self._refusal("would leave work to the CPU", log) from error
            if "NOT_IMPLEMENTED" in str(error):
                raise NotImplementedError(str(error)) from error
            raise
        made.disable_fallback()
        if not set(self.names) <= set(made.get_providers()):
            raise self._refusal("did not start", log)
        return made

    def _refusal(self, fault: str, log: list[str]) -> NotImplementedError:
        names = " ".join(map(short_name, self.names))
        cause = " ".join(line for line in log if NO_FALLBACK not in line).strip()
        cause = cause or f'it lacks some op. To allow that, name "{names} cpu"'
        return NotImplementedError(f"the provider {names} {fault}: {cause}")

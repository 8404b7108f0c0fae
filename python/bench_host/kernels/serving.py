"""What the plugin calls, inside the host's worker. embedded.hpp has the form."""

import ctypes
import functools
import importlib.util
import io
import itertools
import json
import os
import platform
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from .declaration import DECLARED, Kernel
from .matching import Graph
from .plan import Plan

FAILED, UNSUPPORTED, OUT_OF_MEMORY = 1, 2, 3
PACKAGE = Path(__file__).parent

plans: dict[int, tuple[Plan, Path]] = {}
plan_numbers = itertools.count()


def prepare_process() -> None:
    """Makes up for the ways in which the worker differs from the program `python`."""
    # The interpreter is never finalised, so nothing may stay in a buffer.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)
    # The host has loaded GNU OpenMP, with which MKL's default threading cannot share a process.
    os.environ.setdefault("MKL_THREADING_LAYER", "GNU")
    # Conda's torch opens this through a link, from which only `python` finds what it needs.
    if (torch := importlib.util.find_spec("torch")) and torch.origin:
        link = Path(torch.origin).parent / "lib/libtorch_global_deps.so"
        if link.is_symlink():
            ctypes.CDLL(link.resolve().as_posix())


@functools.cache
def kernels_in(file: Path) -> list[Kernel]:
    """Runs the file as a module, and from its source: cached bytecode can miss a quick edit."""
    prepare_process()
    module = sys.modules["bench_host_kernels"] = types.ModuleType("bench_host_kernels")
    module.__file__ = str(file)
    sys.path.append(str(file.parent))
    DECLARED.clear()
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return list(DECLARED)


def load(file: Path) -> dict[str, Any]:
    if not kernels_in(file):
        text = f"{file.name} declares no kernel with @kernels.numpy(OP) or @kernels.torch(OP)"
        return {"error": text, "status": FAILED}
    names = [name for name in ("numpy", "torch", "triton") if name in sys.modules]
    versions: dict[str, str] = {name: str(sys.modules[name].__version__) for name in names}
    return {"python": platform.python_version(), **versions}


def claim(file: Path, gpu: int | None, graph: dict[str, Any]) -> dict[str, Any]:
    matches, idle = Graph(**graph, on_gpu=gpu is not None).claim(kernels_in(file))
    return {"runs": [(first, len(one.kernel.ops)) for first, one in matches.items()], "idle": idle}


def make_plan(file: Path, gpu: int | None, graph: dict[str, Any]) -> dict[str, Any]:
    whole = Graph(**graph, on_gpu=gpu is not None)
    match = whole.claim(kernels_in(file))[0].get(0)
    if match is None or len(match.kernel.ops) != len(whole.nodes):
        return {"error": f"no one kernel of {file.name} takes these nodes", "status": UNSUPPORTED}
    number, plan = next(plan_numbers), Plan(whole, match, gpu)
    plans[number] = plan, file
    return {
        "plan": number,
        "engine": f"{file.name}:{match.kernel.name}",
        "workspace_bytes": plan.workspace_bytes,
        "capture": match.kernel.capture,
        "signature": repr((id(match.kernel), match.arguments, match.keywords)),
    }


def drop_plan(file: Path, plan: int) -> dict[str, Any]:
    del plans[plan]
    return {}


def failure(error: BaseException, file: Path, doing: str = "") -> dict[str, Any]:
    """Prints the traceback from the user's first frame on, and names the last line of the file."""
    start = error.__traceback__
    while start and start.tb_next and Path(start.tb_frame.f_code.co_filename).parent == PACKAGE:
        start = start.tb_next
    traceback.print_exception(type(error), error, start)
    lines = [frame.lineno for frame in traceback.extract_tb(start) if frame.filename == str(file)]
    place = f"{file.name}:{lines[-1]}" if lines else file.name
    text = " ".join(f"{place}: {doing}{type(error).__name__}: {error}".split()).rstrip(":")
    if isinstance(error, ModuleNotFoundError):
        text += f' in {sys.executable}. The option "python", or BENCH_HOST_PYTHON, names another'
    out_of_memory = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    return {"error": text, "status": OUT_OF_MEMORY if out_of_memory else FAILED}


def encoded(reply: dict[str, Any]) -> bytes:
    return json.dumps(reply, ensure_ascii=False).encode(errors="replace")


def ask(request: bytes) -> bytes:
    fields = json.loads(request)
    action: Any = {one.__name__: one for one in (load, claim, make_plan, drop_plan)}[fields["do"]]
    file = Path(os.fsdecode(fields["file"].encode()))
    try:
        return encoded(action(file, **fields["with"]))
    except BaseException as error:  # Also SystemExit, which must not end the worker.
        return encoded(failure(error, file))


def run(number: int, buffers: int, workspace: int, stream: int, add: int) -> bytes:
    plan, file = plans[number]
    try:
        plan.run(buffers, workspace, stream, bool(add))
    except BaseException as error:
        return encoded(failure(error, file, f"{plan.match.kernel.name}, on {plan.match.layer}: "))
    return b""

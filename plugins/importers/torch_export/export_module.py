"""Exports a PyTorch module for the onnx importer. The host runs it with the user's Python:

    export_module.py FOLDER FILE REQUEST

FILE is empty for a library's model, and REQUEST is a module_source.Request as JSON. FOLDER gets
either error.txt, or these:

    model.onnx           the graph, whose weights lie in state.safetensors
    state.safetensors    the whole state_dict
    probe.safetensors    other values for some of it
    example.safetensors  inputs, and what the module makes of them with those values
    about.json           notes, and the names of tied tensors
"""

import io
import json
import random
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any

FOLDER = Path(sys.argv[1])
sys.dont_write_bytecode = True


def give_up(reason: str) -> None:
    (FOLDER / "error.txt").write_text(reason.strip(), "utf-8", errors="replace")
    sys.exit(1)


def lacking(error: ModuleNotFoundError) -> str:
    advice = "Install it, or name another Python in BENCH_HOST_PYTHON."
    return f"{sys.executable} has no {error.name}. {advice}"


try:
    import numpy
    import onnx
    import torch
except ModuleNotFoundError as missing:
    give_up(lacking(missing))

from module_inputs import Inputs, Traced, choose_inputs  # noqa: E402
from module_modes import batch_norms, prepare_training, roughen, without_dropout  # noqa: E402
from module_source import Refusal, Request, build_module  # noqa: E402

OPSET = 18
DTYPES = {
    torch.float32: "F32",
    torch.int64: "I64",
    torch.int32: "I32",
    torch.int16: "I16",
    torch.int8: "I8",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}


def write_tensors(name: str, tensors: dict[str, torch.Tensor]) -> dict[str, int]:
    """Returns where each starts in the file."""
    header: dict[str, Any] = {}
    end = 0
    for key, tensor in tensors.items():
        if tensor.dtype not in DTYPES:
            raise Refusal(f"{key} is of the type {tensor.dtype}, which is not supported.")
        offsets = [end, end := end + tensor.numel() * tensor.element_size()]
        header[key] = {
            "dtype": DTYPES[tensor.dtype],
            "shape": tensor.shape,
            "data_offsets": offsets,
        }
    text = json.dumps(header).encode()
    with (FOLDER / name).open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for tensor in tensors.values():
            file.write(tensor.detach().numpy().tobytes())
    return {key: 8 + len(text) + entry["data_offsets"][0] for key, entry in header.items()}


def rms_norm(g: Any, x: Any, shape: Any, weight: Any, eps: Any) -> Any:
    """The exporter lacks it. The importer makes one layer of these nodes again."""

    def constant(value: Any) -> Any:
        return g.op("Constant", value_t=torch.tensor(value))

    rank = 1 if weight.node().mustBeNone() else weight.type().dim()
    square = g.op("ReduceMean", g.op("Pow", x, constant(2.0)), constant(list(range(-rank, 0))))
    eps = constant(torch.finfo().eps) if eps.node().mustBeNone() else g.op("Cast", eps, to_i=1)
    y = g.op("Div", x, g.op("Sqrt", g.op("Add", square, eps)))
    return y if weight.node().mustBeNone() else g.op("Mul", y, weight)


def trace(traced: Traced, inputs: Inputs) -> Any:
    """The weights stay inputs of the graph, so that none is folded, merged or renamed."""
    torch.onnx.register_custom_op_symbolic("aten::rms_norm", rms_norm, OPSET)
    exported = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            traced,
            tuple(inputs.values()),
            exported,
            dynamo=False,
            opset_version=OPSET,
            input_names=list(inputs),
            training=torch.onnx.TrainingMode.PRESERVE,
            export_params=False,
            keep_initializers_as_inputs=True,
            do_constant_folding=False,
        )
    return onnx.load_from_string(exported.getvalue())


def write_graph(model: Any, state: dict[str, torch.Tensor], offsets: dict[str, int]) -> None:
    """The importer knows a module by `domain`, and a tensor's role by its `doc_string`."""
    model.domain = "bench-host.module"
    graph = model.graph
    own = {f"module.{name}": name for name in state}
    for node in graph.node:
        node.name = node.name.removeprefix("/module") if node.name.count("/") > 1 else node.name
        node.input[:] = [own.get(name, name) for name in node.input]
    for given in graph.input:
        if (name := own.get(given.name)) is not None:
            tensor, given.name = state[name], name
            stored = graph.initializer.add(name=name, dims=tensor.shape)
            stored.data_type = given.type.tensor_type.elem_type
            stored.data_location = onnx.TensorProto.EXTERNAL
            stored.external_data.add(key="location", value="state.safetensors")
            stored.external_data.add(key="offset", value=str(offsets[name]))
            is_parameter = isinstance(tensor, torch.nn.Parameter)
            role = "trained" if tensor.requires_grad else "frozen"
            stored.doc_string = role if is_parameter else "buffer"
    (FOLDER / "model.onnx").write_bytes(model.SerializeToString())


def export(file: str, request: Request) -> None:
    for seed in (random.seed, numpy.random.seed, torch.manual_seed):
        seed(0)  # So that --resume finds the same model.
    built = build_module(file, request)
    module = built.module.cpu().float()
    torch.set_grad_enabled(False)
    torch.backends.mha.set_fastpath_enabled(False)
    notes: list[str] = []
    traced, inputs = choose_inputs(built, request, notes)

    state = {k: v for k, v in module.state_dict(keep_vars=True).items() if torch.is_tensor(v)}
    offsets = write_tensors("state.safetensors", state)
    first_names: dict[int, str] = {}
    tied = {k: first for k, v in state.items() if (first := first_names.setdefault(id(v), k)) != k}
    variances = [norm.running_var for norm in batch_norms(module) if norm.track_running_stats]
    fresh = bool(variances) and all(bool((variance == 1).all()) for variance in variances)

    write_tensors("probe.safetensors", roughen(module))
    outputs = traced(*inputs.values())
    if request.training:
        evaluated = outputs[0]
        prepare_training(module, notes)
        with without_dropout():
            outputs = traced(*inputs.values())
        alike = evaluated.shape == outputs[0].shape
        if not alike or (evaluated - outputs[0]).norm() > 1e-3 * evaluated.norm():
            notes.append("its forward differs in eval mode, but tests here take training's path.")
    model = trace(traced, inputs)
    read = [inputs[given.name] for given in model.graph.input if given.name in inputs]
    write_graph(model, state, offsets)
    example = {f"input{i}": x.float() for i, x in enumerate(read)}
    example |= {f"output{i}": y.float() for i, y in enumerate(outputs)}
    write_tensors("example.safetensors", example)
    (FOLDER / "about.json").write_text(json.dumps({"notes": notes, "tied": tied, "fresh": fresh}))


def report(error: BaseException) -> None:
    """Shows the traceback, without the frames of these files and of Module.__call__."""
    noise = (str(Path(__file__).parent), torch.nn.modules.module.__file__)
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith(noise)]
    # The exporter's own errors go on to print the whole graph.
    sys.stderr.write("".join(line[:2000].rstrip("\n") + "\n" for line in shown.format()))
    summary = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
    give_up(f"{summary.rstrip('.: ')}. {getattr(error, 'advice', '')}")


try:
    export(sys.argv[2], Request(**json.loads(sys.argv[3])))
except Refusal as refusal:
    give_up(str(refusal))
except (Exception, SystemExit) as error:
    if isinstance(error, ModuleNotFoundError) and error.name in ("timm", "torchvision"):
        give_up(lacking(error))
    report(error)

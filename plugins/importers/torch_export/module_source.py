"""Makes the module that a scenario's `model` names."""

import importlib.util
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from torch import nn


class Refusal(Exception):
    """Its message says all, so that no traceback is shown."""


@dataclass
class Request:
    name: str
    arguments: dict[str, Any]
    training: bool
    input: list[int]
    classes: int
    shapes: list[list[int]]


@dataclass
class Built:
    module: nn.Module
    example: Any = None  # A tensor, or a tuple or a dict of them.
    sample: list[int] = field(default_factory=list)  # The size that it was designed for.


def unknown(what: str, name: str, known: list[str]) -> Refusal:
    nearest = get_close_matches(name, known, n=1)
    return Refusal(f'{what} "{name}".' + (f' Did you mean "{nearest[0]}"?' if nearest else ""))


def takes(function: Callable[..., Any], argument: str) -> bool:
    return argument in inspect.signature(function).parameters


def from_timm(name: str, request: Request) -> Built:
    import timm

    if ":" not in name and not timm.is_model(name):
        raise unknown("timm has no model", name, timm.list_models())
    given: dict[str, Any] = {"exportable": True}
    if request.classes:
        given["num_classes"] = request.classes
    if len(sample := request.shapes[0][1:] if request.shapes else request.input) == 3:
        given["in_chans"] = sample[0]
        config = timm.get_pretrained_cfg(name) if ":" not in name else None
        if config is not None and config.fixed_input_size:
            given["img_size"] = tuple(sample[1:])
    given |= request.arguments
    module = timm.create_model(name, **given)
    channels, *size = module.pretrained_cfg.get("input_size", (3, 224, 224))
    size = given.get("img_size", size)
    size = [size] * 2 if isinstance(size, int) else size
    return Built(module, sample=[given.get("in_chans", channels), *size])


def from_torchvision(name: str, request: Request) -> Built:
    from torchvision import models

    if name.lower() not in models.list_models():
        raise unknown("torchvision has no model", name, models.list_models())
    build = models.get_model_builder(name)
    given = dict(request.arguments)
    if given.pop("pretrained", False):
        given.setdefault("weights", "DEFAULT")
    if takes(build, "weights_backbone"):  # By default that is downloaded.
        given.setdefault("weights_backbone", None)
    if request.classes and not given.get("weights"):  # Published weights come with their head.
        given.setdefault("num_classes", request.classes)
    preset = models.get_model_weights(name).DEFAULT.transforms
    sizes = getattr(preset, "keywords", {})
    side = given.get("image_size", sizes.get("crop_size", sizes.get("resize_size", 224)))
    return Built(build(**given), sample=[3, side, side] if isinstance(side, int) else [])


def run_file(file: Path) -> Any:
    """As Python would import it, as a part of its package if it lies in one."""
    root, parts = file.parent, [file.stem]
    while (root / "__init__.py").exists() and root != root.parent:
        root, parts = root.parent, [root.name, *parts]
    sys.path[:0] = [str(root), str(file.parent)]
    sys.argv = [str(file)]
    spec = importlib.util.spec_from_file_location(".".join(parts), file)
    assert spec is not None
    code = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, code)
    # Cached bytecode would miss an edit that keeps the file's size and its time to the second.
    exec(compile(file.read_bytes(), file, "exec"), vars(code))
    return code


def from_file(file: Path, name: str, request: Request) -> Built:
    code = run_file(file)
    if not hasattr(code, name):
        raise unknown(f"{file.name} does not define", name, list(vars(code)))
    made = getattr(code, name)
    if callable(made) and not isinstance(made, nn.Module):
        classes = [
            key for key in ("classes", "num_classes") if request.classes and takes(made, key)
        ]
        made = made(**dict.fromkeys(classes, request.classes) | request.arguments)
    elif request.arguments:
        raise Refusal(f"{name} is no function or class, so it takes no options.")
    module, example = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
    if not isinstance(module, nn.Module):
        raise Refusal(f"{name} must give a torch.nn.Module, not {type(module).__name__}.")
    module = module.module if isinstance(module, nn.DataParallel) else module
    return Built(getattr(module, "_orig_mod", module), example)  # Without torch.compile's wrapper.


def build_module(file: str, request: Request) -> Built:
    if file:
        _, colon, name = request.name.rpartition(".py:")
        return from_file(Path(file), name if colon else "build", request)
    library, _, name = request.name.partition(":")
    return (from_timm if library == "timm" else from_torchvision)(name, request)

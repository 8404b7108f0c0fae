"""Chooses the inputs that a module is traced with."""

import inspect
import math
from collections.abc import Iterator

import torch
from module_source import Built, Refusal, Request
from torch import Tensor, nn

BATCH = 2  # So that an op across the batch shows.

Inputs = dict[str, Tensor]


class Traced(nn.Module):
    """Takes only tensors, by position, and returns a flat tuple of tensors."""

    def __init__(self, module: nn.Module, keywords: list[str]) -> None:
        super().__init__()
        self.module = module
        self.keywords = keywords

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if self.keywords:
            return tuple(tensors_in(self.module(**dict(zip(self.keywords, inputs, strict=True)))))
        return tuple(tensors_in(self.module(*inputs)))


def tensors_in(result: object) -> Iterator[Tensor]:
    if isinstance(result, Tensor):
        yield result
    elif isinstance(result, dict | list | tuple):
        for part in result.values() if isinstance(result, dict) else result:
            yield from tensors_in(part)


def named(module: nn.Module, tensors: list[Tensor]) -> Inputs:
    """By forward's own names, since the importer knows a mask by its name."""
    names = list(inspect.signature(module.forward).parameters)
    return {names[i] if i < len(names) else f"input{i}": x for i, x in enumerate(tensors)}


def resized(name: str, x: Tensor, sample: list[int]) -> Tensor:
    """A batch of that size. Tokens and masks repeat the example's, which are known to be valid."""
    x = x.detach().cpu()
    if x.is_floating_point() and "mask" not in name:
        return torch.randn(BATCH, *sample)
    if x.dim() != len(sample) + 1:
        raise Refusal(f"its input {name} has {x.dim()} dimensions, not {len(sample) + 1}.")
    for dim, size in enumerate([BATCH, *sample]):
        x = x.index_select(dim, torch.arange(size) % x.shape[dim])
    return x.float() if x.is_floating_point() else x


def first_layer(module: nn.Module) -> nn.Module | None:
    kinds = (nn.Conv1d, nn.Conv2d, nn.ConvTranspose2d, nn.Linear, nn.Embedding)
    return next((layer for layer in module.modules() if isinstance(layer, kinds)), None)


def readings(sizes: list[int], first: nn.Module | None) -> list[list[int]]:
    """The shapes that a scenario's `input`, which has the channels first, may stand for."""
    if len(sizes) == 2 and isinstance(first, nn.Linear):
        return [sizes[::-1], sizes]
    return [sizes, [math.prod(sizes)]] if len(sizes) == 3 else [sizes]


def usual_samples(first: nn.Module | None) -> list[list[int]]:
    if isinstance(first, nn.Embedding):
        return [[tokens] for tokens in (128, 64, 32, 16, 8)]
    if isinstance(first, nn.Conv1d):
        return [[first.in_channels, 128]]
    if isinstance(first, nn.Linear):
        return [[first.in_features], [128, first.in_features]]
    return [[getattr(first, "in_channels", 3), side, side] for side in (224, 32, 28, 64, 256)]


def from_example(built: Built, request: Request) -> Iterator[Inputs]:
    given = built.example
    tensors = list(given.values()) if isinstance(given, dict) else given
    tensors = list(tensors) if isinstance(tensors, list | tuple) else [tensors]
    if not tensors or not all(isinstance(x, Tensor) and x.dim() > 0 for x in tensors):
        raise Refusal("its example must be a batch: a tensor, or a tuple or a dict of tensors.")
    example = given if isinstance(given, dict) else named(built.module, tensors)
    own = [list(x.shape[1:]) for x in tensors]
    if request.shapes and len(request.shapes) != len(own):
        raise Refusal(f"it has {len(own)} inputs, not {len(request.shapes)}.")
    for first in readings(request.input, first_layer(built.module)) if request.input else own[:1]:
        samples = [shape[1:] for shape in request.shapes] or [
            first if sample == own[0] else sample for sample in own
        ]
        pairs = zip(example.items(), samples, strict=True)
        yield {name: resized(name, x, sample) for (name, x), sample in pairs}


def from_layers(built: Built, request: Request) -> Iterator[Inputs]:
    first = first_layer(built.module)

    def batch(sample: list[int]) -> Tensor:
        if isinstance(first, nn.Embedding) and len(sample) == 1:
            return torch.randint(first.num_embeddings, (BATCH, *sample))
        return torch.randn(BATCH, *sample)

    if request.shapes:
        yield named(built.module, [batch(shape[1:]) for shape in request.shapes])
        return
    usual = [built.sample] if built.sample else usual_samples(first)
    for sample in readings(request.input, first) if request.input else usual:
        yield named(built.module, [batch(sample)])


def choose_inputs(built: Built, request: Request, notes: list[str]) -> tuple[Traced, Inputs]:
    """The first candidate that the module runs on. If none, this raises what the first did."""
    guessed = not (request.input or request.shapes or built.sample) and built.example is None
    keywords = list(built.example) if isinstance(built.example, dict) else []
    traced = Traced(built.module, keywords).eval()
    failures = []
    for inputs in (from_layers if built.example is None else from_example)(built, request):
        sample = list(next(iter(inputs.values())).shape[1:])
        try:
            outputs = traced(*inputs.values())
        except Exception as error:
            advice = "Set `input`, or return an example with the module." if guessed else ""
            error.advice = f"Its input was {[BATCH, *sample]}. {advice}"  # type: ignore[attr-defined]
            failures.append(error)
            continue
        if not outputs:
            raise Refusal("its forward returns no tensor.")
        if guessed:
            notes.append(f"a sample of {sample} is taken, unless `input` says otherwise.")
        return traced, inputs
    raise failures[0]

"""Puts a module into the mode that it is traced in, and says where that departs from its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

# Random layers that bench-host does not have.
LEFT_OUT = {"StochasticDepth", "DropPath", "DropBlock2d", "AlphaDropout", "Dropout1d", "Dropout2d"}


def batch_norms(module: nn.Module) -> list[Any]:
    return [layer for layer in module.modules() if isinstance(layer, _BatchNorm)]


def prepare_training(module: nn.Module, notes: list[str]) -> None:
    """Batch norm is traced as in evaluation: the host decides which statistics it uses."""
    module.train()
    norms = batch_norms(module)
    if not all(norm.training for norm in norms):
        notes.append("it keeps a batch norm in eval mode, but all use the batch's statistics here.")
    if any(norm.momentum is None for norm in norms):
        notes.append("batch norm has a momentum of 0.1 in place of a cumulative average.")
    for norm in norms:
        norm.eval()
        norm.momentum = 0.1 if norm.momentum is None else norm.momentum
    dropped = set()
    for layer in module.modules():
        if (kind := type(layer).__name__) in LEFT_OUT:
            layer.eval()
            dropped |= {kind} if getattr(layer, "p", getattr(layer, "drop_prob", 0)) else set()
    if dropped:
        notes.append(f"it is trained without its {' and '.join(sorted(dropped))}.")


@contextmanager
def without_dropout() -> Iterator[None]:
    attend = F.scaled_dot_product_attention

    def attention(*arguments: Any, **options: Any) -> Any:
        if len(arguments) > 4:
            return attend(*arguments[:4], 0.0, *arguments[5:], **options)
        return attend(*arguments, **options | {"dropout_p": 0.0})

    with (
        patch.object(F, "dropout", lambda input, *_, **__: input),
        patch.object(F, "scaled_dot_product_attention", attention),
    ):
        yield


def roughen(module: nn.Module) -> dict[str, Tensor]:
    """Varies the tensors that hold one number throughout, and returns them. Fresh norms, and heads
    or branches that start at zero, would hide most faults of an import."""
    changed = {}
    for name, tensor in module.state_dict(keep_vars=True).items():
        varies = isinstance(tensor, nn.Parameter) or ".running_" in f".{name}"
        if (
            varies
            and tensor.is_floating_point()
            and tensor.numel()
            and tensor.min() == tensor.max()
        ):
            size = 0.2 / (tensor[0].numel() ** 0.5 if tensor.dim() > 1 else 1)
            noise = torch.rand_like(tensor) - (0 if name.endswith("running_var") else 0.5)
            changed[name] = tensor.add_(size * noise)
    return changed

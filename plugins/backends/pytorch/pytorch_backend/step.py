"""One step of a task."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from feed import Batch
from torch import Tensor, nn
from update import Update


@dataclass
class StepResult:
    """What a step leaves to be read. A replay writes to the tensors that its capture wrote."""

    output: Tensor | None = None
    input_gradient: Tensor | None = None
    gradients: dict[Tensor, Tensor] = field(default_factory=dict)


class Step:
    def __init__(
        self, module: nn.Module, update: Update, settings: dict[str, str], half: torch.dtype | None
    ) -> None:
        """`half` is the type to autocast to, if any."""
        self.module = module
        self.update = update
        self.half = half
        self.backward = settings["task"] in ("train", "forward_backward")
        self.sums_output = settings["loss"] == "sum"
        self.input_grad = settings["input_grad"] == "true"
        self.counts_correct = settings["epochs"] != "0"
        self.drops_gradients = settings["grad_reset"] == "set_to_none"
        self.loss_sum = torch.zeros((), dtype=torch.float64, device=update.scale.device)
        self.correct = torch.zeros((), dtype=torch.int64, device=update.scale.device)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(
            self.loss_sum.device.type, self.half, self.half is not None, cache_enabled=False
        )

    def _score(self, output: Tensor, labels: Tensor) -> Tensor:
        loss = F.cross_entropy(output.float(), labels)
        self.loss_sum.add_(loss.detach(), alpha=len(labels))
        if self.counts_correct:
            self.correct += (output.argmax(1) == labels).sum()
        return loss

    def _differentiate(self, output: Tensor, labels: Tensor, weight: float) -> None:
        """`weight` is the batch's share of the step's samples."""
        scale = self.update.scale if weight == 1 else self.update.scale * weight
        if self.sums_output:
            self.loss_sum.add_(output.detach().sum(dtype=torch.float32), alpha=len(labels))
            output.backward(scale.to(output.dtype).expand_as(output))
        else:
            self._score(output, labels).backward(scale)

    def run(
        self,
        model: Callable[..., Tensor],
        draw: Callable[[Tensor], Batch],
        batches: tuple[Tensor, ...],
    ) -> StepResult:
        """`model` is the module, or its compiled form. `batches` are their indices."""
        result = StepResult()
        samples = sum(len(indices) for indices in batches)
        for parameter in self.update.parameters if self.backward and self.drops_gradients else []:
            parameter.grad = None
        if self.backward and not self.drops_gradients:
            self.module.zero_grad(set_to_none=False)
        for indices in batches:
            x, labels, masks = draw(indices)
            x = x.detach().requires_grad_() if self.input_grad else x
            with self._autocast(), torch.set_grad_enabled(self.backward):
                output = model(x, masks)
            if self.backward:
                self._differentiate(output, labels, len(indices) / samples)
                result.input_gradient = x.grad
            else:
                result.output = output
        if self.update.trains:
            self.update.apply()
        return result

    def evaluate(self, draw: Callable[[Tensor], Batch], batches: tuple[Tensor, ...]) -> None:
        self.module.eval()
        for indices in batches:
            x, labels, masks = draw(indices)
            with self._autocast(), torch.no_grad():
                self._score(self.module(x, masks), labels)
        self.module.train()

"""One step of a task."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
import torch.nn.functional as F
from feed import Batch
from torch import Tensor, nn
from update import Update


@dataclass
class StepResult:
    """What a step leaves to be read. A replay writes to the tensors that its capture wrote."""

    outputs: tuple[Tensor, ...] = ()
    input_gradient: Tensor | None = None
    gradients: dict[Tensor, Tensor] = field(default_factory=dict)


def cross_entropy(scores: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Scores that lie in rows, as a sequence's do, stay so. The form for images would transpose
    them, and has no deterministic kernel."""
    if scores.dim() == 2:
        labels = labels.flatten()
    elif scores.stride(1) == 1 or torch.are_deterministic_algorithms_enabled():
        scores, labels = scores.permute(0, 2, 3, 1).flatten(0, 2), labels.flatten()
    return F.cross_entropy(scores.float(), labels, label_smoothing=smoothing)


class Scored(NamedTuple):
    """A batch's forward pass. Only what the step goes on to use is in it, since a compiled one
    would have to store the rest."""

    outputs: tuple[Tensor, ...] = ()
    loss: Tensor | None = None
    correct: Tensor | None = None


Forward = Callable[[Batch], Scored]


class Step:
    def __init__(
        self, module: nn.Module, update: Update, settings: dict[str, str], half: torch.dtype | None
    ) -> None:
        """`half` is the type to autocast to, if any."""
        self.module = module
        self.update = update
        self.half = half
        self.backward = settings["task"] in ("train", "forward_backward")
        self.loss = settings["loss"] if self.backward else None
        self.smoothing = float(settings.get("label_smoothing", 0))
        self.sums_loss = settings.get("loss_reduction") == "sum"
        self.input_grad = settings["input_grad"] == "true"
        self.counts_correct = settings["epochs"] != "0"
        self.drops_gradients = settings["grad_reset"] == "set_to_none"
        self.loss_sum = torch.zeros((), dtype=torch.float64, device=update.scale.device)
        self.correct = torch.zeros((), dtype=torch.int64, device=update.scale.device)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(
            self.loss_sum.device.type, self.half, self.half is not None, cache_enabled=False
        )

    def forward(self, batch: Batch) -> Scored:
        return self._score(self.module(batch.inputs, batch.masks), batch)

    def _score(self, outputs: tuple[Tensor, ...], batch: Batch) -> Scored:
        if self.loss == "cross_entropy":
            scores, labels = outputs[0], batch.targets[0]
            loss = cross_entropy(scores, labels, self.smoothing if self.module.training else 0)
            if not self.counts_correct:
                return Scored(loss=loss)
            return Scored(loss=loss, correct=(scores.argmax(1).flatten() == labels.flatten()).sum())
        if self.loss == "mse":
            pairs = zip(outputs, batch.targets, strict=True)
            errors = [F.mse_loss(x.float(), target.reshape(x.shape)) for x, target in pairs]
            return Scored(loss=sum(errors[1:], errors[0]))
        return Scored(outputs)

    def _count(self, scored: Scored, samples: int) -> None:
        if scored.loss is not None:
            self.loss_sum.add_(scored.loss.detach(), alpha=samples)
        if scored.correct is not None:
            self.correct += scored.correct
        for output in scored.outputs:
            self.loss_sum.add_(output.detach().sum(dtype=torch.float32), alpha=samples)

    def _differentiate(self, scored: Scored, weight: float) -> None:
        """`weight` is the batch's share of the step's samples, or turns a mean into a sum."""
        scale = self.update.scale if weight == 1 else self.update.scale * weight
        if scored.loss is not None:
            scored.loss.backward(scale)
        else:
            summed = [output for output in scored.outputs if output.requires_grad]
            torch.autograd.backward(summed, [scale.to(x.dtype).expand_as(x) for x in summed])

    def run(
        self, forward: Forward, draw: Callable[[Tensor], Batch], batches: tuple[Tensor, ...]
    ) -> StepResult:
        """`forward` is the method, or its compiled form. `batches` are their indices."""
        result = StepResult()
        samples = sum(len(indices) for indices in batches)
        for parameter in self.update.parameters if self.backward and self.drops_gradients else []:
            parameter.grad = None
        if self.backward and not self.drops_gradients:
            self.module.zero_grad(set_to_none=False)
        for indices in batches:
            batch = draw(indices)
            x, *further = batch.inputs
            x = x.detach().requires_grad_() if self.input_grad else x
            with self._autocast(), torch.set_grad_enabled(self.backward):
                scored = forward(batch._replace(inputs=(x, *further)))
            if self.backward:
                self._count(scored, len(indices))
                weight = batch.targets[0].numel() if self.sums_loss else len(indices) / samples
                self._differentiate(scored, weight)
                result.input_gradient = x.grad
            else:
                result.outputs = scored.outputs
        if self.update.trains:
            self.update.apply()
        return result

    def evaluate(
        self, draw: Callable[[Tensor], list[tuple[float, Batch]]], batches: Iterable[Tensor]
    ) -> None:
        """`draw` gives the views of a batch, with the weights of their scores."""
        self.module.eval()
        for indices in batches:
            (weight, batch), *others = draw(indices)
            with self._autocast(), torch.no_grad():
                outputs = self.module(batch.inputs, batch.masks)
                if others:
                    scores = (gain * self.module(x.inputs, x.masks)[0] for gain, x in others)
                    outputs = (sum(scores, weight * outputs[0]),)
                self._count(self._score(outputs, batch), len(indices))
        self.module.train()

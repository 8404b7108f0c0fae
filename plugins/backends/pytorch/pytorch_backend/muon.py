"""Muon by the rule of the plugin of that name. torch.optim.Muon takes neither filters nor a rate
in a tensor, and cannot skip a step without the host."""

from typing import Any

import torch
from torch import Tensor


def norm_of(tensors: list[Tensor]) -> Tensor:
    """Of all of them together. A CPU's long sums in fp32 would lose several digits."""
    dtype = torch.float32 if tensors[0].is_cuda else torch.float64
    norms = torch._foreach_norm(tensors, 2, dtype=dtype)
    return torch.linalg.vector_norm(torch.stack(norms)).float()


def orthogonalise(matrix: Tensor, steps: int, dtype: torch.dtype) -> Tensor:
    rows, columns = matrix.shape
    x = (matrix / (norm_of([matrix]) + 1e-7)).to(dtype)
    x = x.T if rows > columns else x
    for _ in range(steps):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T.float() * (rows / columns) ** 0.5 if rows > columns else x.float()


class Muon:
    """It has what Update uses of a fused optimizer."""

    def __init__(self, weights: list[Tensor], rate: Any, options: dict[str, str], compiles: bool):
        self.momentum = float(options["momentum"])
        self.nesterov = options["nesterov"] == "true"
        self.decay = float(options["weight_decay"])
        self.steps = int(options["ns_steps"])
        self.dtype = torch.bfloat16 if options["ns_precision"] == "bf16" else torch.float32
        self.rescale = options["rescale"] == "true"
        self.param_groups = [{"lr": rate}]
        self.state = {w: {"velocity": torch.zeros_like(w, dtype=torch.float32)} for w in weights}
        self.grad_scale: Tensor | None = None
        self.found_inf: Tensor | None = None
        self.update = torch.compile(self._update, dynamic=False) if compiles else self._update

    def _update(self, rate: Tensor, skip: Tensor | None, *tensors: tuple[Tensor, ...]) -> None:
        for weight, gradient, velocity in tensors:
            new_velocity = self.momentum * velocity + gradient
            direction = gradient + self.momentum * new_velocity if self.nesterov else new_velocity
            gain = 1 - rate * self.decay
            if 1 < len(weight) < weight.numel():
                matrix = orthogonalise(direction.flatten(1), self.steps, self.dtype)
                direction = matrix.reshape(weight.shape)
                if self.rescale:
                    norm = norm_of([weight])
                    gain = gain * torch.where((rate > 0) & (norm > 0), len(weight) ** 0.5 / norm, 1)
            new_weight = gain * weight.float() - rate * direction
            for old, new in ((weight, new_weight), (velocity, new_velocity)):
                old.copy_(new if skip is None else torch.where(skip != 0, old, new))

    def step(self) -> None:
        if self.grad_scale is not None:
            torch._foreach_div_([weight.grad for weight in self.state], self.grad_scale)
        tensors = [(w.detach(), w.grad, state["velocity"]) for w, state in self.state.items()]
        rate = self.param_groups[0]["lr"]
        rate = (
            rate if isinstance(rate, Tensor) else torch.full((), rate, device=tensors[0][0].device)
        )
        matmul = torch.backends.cuda.matmul
        allowed, matmul.allow_tf32 = matmul.allow_tf32, False  # ns_precision alone decides.
        self.update(rate, self.found_inf, *tensors)
        matmul.allow_tf32 = allowed

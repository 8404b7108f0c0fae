"""The loss scale, clipping and the optimizers.

GradScaler refuses half gradients, so O2 could not use it. This launches the same kernels.
"""

from typing import Any

import torch
from muon import Muon, norm_of
from schedules import Schedules
from torch import Tensor

WINDOW, FLOOR, CEILING = 2000, 2.0**-14, 2.0**24


def under(prefix: str, settings: dict[str, str]) -> dict[str, str]:
    return {k.removeprefix(prefix): text for k, text in settings.items() if k.startswith(prefix)}


def make_optimizer(
    weights: list[Tensor], settings: dict[str, str], fused: bool, compiles: bool
) -> Any:
    name = settings["optimizer"]

    def option(key: str) -> float:
        return float(settings[f"optimizer.{key}"])

    if name not in ("sgd", "adam", "adamw", "muon"):
        raise NotImplementedError(f"it has the optimizers sgd, adam, adamw and muon, not {name}")
    # A captured step would freeze a plain number.
    rate = torch.tensor(option("lr"), device=weights[0].device) if fused else option("lr")
    if name == "muon":
        return Muon(weights, rate, under("optimizer.", settings), compiles)
    common = {"weight_decay": option("weight_decay"), "fused": fused or None}
    if name != "sgd":
        if settings["amp"] == "O3":
            raise NotImplementedError("at O3, PyTorch would keep Adam's averages in half")
        kind = torch.optim.Adam if name == "adam" else torch.optim.AdamW
        betas = (option("beta1"), option("beta2"))
        return kind(
            weights, rate, betas, option("eps"), capturable=fused and weights[0].is_cuda, **common
        )
    if option("dampening") != 0:
        raise NotImplementedError("dampening treats the first step apart, which a replay cannot")
    nesterov = settings["optimizer.nesterov"] == "true"
    sgd = torch.optim.SGD(weights, rate, option("momentum"), nesterov=nesterov, **common)
    for weight in weights if option("momentum") != 0 else []:
        sgd.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
    return sgd


class Update:
    def __init__(
        self,
        variables: dict[int, Tensor],
        settings: dict[str, str],
        mode: str,
        device: torch.device,
    ) -> None:
        """`variables` are the module's, by the host's tensors."""
        fused = mode != "eager"
        for tensor in settings.get("frozen", "").split():
            variables[int(tensor)].requires_grad_(False)
        self.parameters = [one for one in variables.values() if one.requires_grad]
        self.trains = settings["task"] == "train"
        self.dynamic = float(settings["loss_scale"]) == 0
        # A fixed scale of 1 costs nothing. In fp16 the host's check needs one that it can set.
        self.scales = float(settings["loss_scale"]) != 1 or settings["precision"] == "fp16"
        # On a CPU, PyTorch 2.10's fused SGD leaves all but the last few half weights unchanged.
        self.fused = fused and (device.type == "cuda" or settings["amp"] != "O3")
        self.scale = torch.ones((), device=device)
        self.clean_streak = torch.zeros((), dtype=torch.int32, device=device)
        self.skipped = torch.zeros((), device=device)
        self._floor = torch.full((), FLOOR, device=device)
        self._ceiling = torch.full((), CEILING, device=device)
        self._one = torch.ones((), device=device)
        self.masters: dict[Tensor, Tensor] = {}
        if self.trains and settings["amp"] == "O2":
            halves = [one for one in self.parameters if one.dtype != torch.float32]
            self.masters = {half: half.detach().float() for half in halves}
            for master in self.masters.values():
                master.grad = torch.zeros_like(master)
        self.weights = [self.masters.get(one, one) for one in self.parameters]
        self.max_norm = float(settings.get("clip_grad_norm", 0))
        self.clip_divisor = torch.ones((), device=device)
        groups = [under(f"group{i}.", settings) for i in range(int(settings.get("groups", 0)))]
        members = [[variables[int(word)] for word in g["tensors"].split()] for g in groups]
        self.optimizers = [
            make_optimizer(
                [self.masters.get(one, one) for one in parameters],
                settings | group,
                self.fused,
                compiles=mode not in ("eager", "graph") and self.fused,
            )
            for group, parameters in zip(groups or [{}], members or [self.parameters], strict=True)
            if self.trains
        ]
        # An optimizer that is not fused takes its rate from the host.
        place = device if self.fused else torch.device("cpu")
        self.schedules = Schedules([g["schedule"] for g in groups], place) if groups else None

    def set_scale(self, scale: float) -> None:
        """The ceiling only stops growth, so an infinite scale stays so and skips every step."""
        self.scale.fill_(scale)
        self._ceiling.fill_(max(scale, CEILING))

    def set_learning_rate(self, rate: float, step: int) -> None:
        """`step` counts the skipped ones too."""
        if self.schedules:
            self.schedules.learning_rate.fill_(rate)
            self.schedules.step.fill_(step)
        else:
            self._give_rates([rate] * len(self.optimizers))

    def _give_rates(self, rates: Any) -> None:
        for optimizer, rate in zip(self.optimizers, rates, strict=True):
            (group,) = optimizer.param_groups
            group["lr"] = group["lr"].fill_(rate) if self.fused else float(rate)

    def restart(self) -> None:
        for optimizer in self.optimizers:
            for state in optimizer.state.values():
                for tensor in state.values():
                    tensor.zero_()

    def _measure(self, gradients: list[Tensor], scale: Tensor) -> Tensor:
        """Gives what clipping divides the gradients by."""
        excess = (norm_of(gradients) / scale + 1e-6) / self.max_norm
        return self.clip_divisor.copy_(excess.clamp(min=1))

    @torch.no_grad()
    def apply(self) -> None:
        """Leaves the gradients unscaled, and divided by `clip_divisor`."""
        if self.schedules:
            self._give_rates(self.schedules.advance())
        if self.masters:
            torch._foreach_copy_(
                [m.grad for m in self.masters.values()], [h.grad for h in self.masters]
            )
        gradients = [weight.grad for weight in self.weights]
        overflow = None
        if self.dynamic:
            overflow = torch.zeros_like(self.scale)
            inverse = self._one if self.fused else self.scale.reciprocal()
            torch._amp_foreach_non_finite_check_and_unscale_(gradients, overflow, inverse)
        # The GPU must not wait for the host, so there a fused optimizer unscales and skips.
        if self.fused and self.scale.is_cuda:
            divisor = self.scale if self.scales else None
            if self.max_norm > 0:
                divisor = self.scale * self._measure(gradients, self.scale)
            for optimizer in self.optimizers:
                optimizer.grad_scale, optimizer.found_inf = divisor, overflow
                optimizer.step()
        else:
            if self.scales and (self.fused or not self.dynamic):
                torch._foreach_mul_(gradients, self.scale.reciprocal())
            if overflow is None or not overflow.item():
                if self.max_norm > 0:
                    torch._foreach_div_(gradients, self._measure(gradients, self._one))
                for optimizer in self.optimizers:
                    optimizer.step()
        if self.masters:
            torch._foreach_copy_(list(self.masters), list(self.masters.values()))
        if overflow is not None:
            torch._amp_update_scale_(self.scale, self.clean_streak, overflow, 2.0, 0.5, WINDOW)
            self.scale.clamp_(self._floor, self._ceiling)
            self.skipped += overflow
